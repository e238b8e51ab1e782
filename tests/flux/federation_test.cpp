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

TEST(FluxFederation, ABookingMovesOffADrainedNodeAndAnUrgentJobPreemptsAnExtendedOne) {
  if (const auto obstacle = FluxInstance::obstacle()) GTEST_SKIP() << *obstacle;
  const FluxInstance north;
  Federation federation({.clusters = {{"north", north.source()}},
                         .policy = "[policy.preemption]\ndelay = '0s'\ngrace = '1s'\n"});
  const auto native_id = [&](const std::string& job) {
    return federation.reach(job, "reserved").at("parts").items.at(0).at("native_id").text;
  };
  const std::string later = federation.submit(clock_job({"north"}, "start: +1d\n"));
  const std::string first_id = native_id(later);
  north.run({"resource", "drain", "0"});
  federation.until("the move", [&] { return native_id(later) != first_id; });

  const std::string victim = federation.submit(
      "duration: 10m\npreemptible: true\npriority: 1\nparts: [{name: a, cluster: north, nodes: 1, command: "
      "sleep 600}]");
  const std::string running_id =
      federation.reach(victim, "running", Seconds{90}).at("parts").items.at(0).at("native_id").text;
  federation.ok({"update", victim, "--duration", "1h"});
  EXPECT_GT(std::stod(north.run({"jobs", "-no", "{duration}", running_id})), 3600);

  const std::string urgent = federation.submit(clock_job({"north"}));
  federation.reach(victim, "preempted", Seconds{60});
  federation.reach(urgent, "completed", Seconds{120});
}

}  // namespace
}  // namespace tutti::test
