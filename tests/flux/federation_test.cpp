#include <gmock/gmock.h>

#include "tests/sites/flux_instance.hpp"
#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

TEST(FluxFederation, OneJobSpansFluxSlurmAndALocalCluster) {
  for (const auto& obstacle : {FluxInstance::obstacle(), SlurmCluster::obstacle()}) {
    if (obstacle) GTEST_SKIP() << *obstacle;
  }
  const FluxInstance north;
  const SlurmCluster east;
  Federation federation({.clusters = {{"north", north.source()}, {"east", east.source()}, {"alpha", "1x1"}}});
  EXPECT_THAT(federation.ok({"doctor", "agents/north.toml"}),
              testing::HasSubstr("can run the shepherd: yes"));

  const std::string job = federation.submit(clock_job({"north", "east", "alpha"}));
  start_skew(federation, job);
  const std::string id = federation.report({"show", job}).at("parts").items.at(0).at("native_id").text;
  EXPECT_THAT(north.run({"jobs", "-no", "{name}", id}), testing::StartsWith("tutti-"));
  federation.until("both sites to be empty",
                   [&] { return east.is_empty() && north.run({"jobs", "-n"}).empty(); });
}

}  // namespace
}  // namespace tutti::test
