// Working inside a part on Slurm and Flux, and files with each way of holding nodes.
#include <fmt/format.h>

#include "core/model/text.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

using FluxInside = FluxSite;
using SlurmInside = SlurmSite;

TEST_F(FluxInside, FluxRunWorksUnderExecAmongThePartsFiles) {
  flux.emplace();
  federate();
  federation->write("data", "staged\n");
  const std::string job(trimmed(
      federation->ok({"alloc", "-t", "2", "--on", "east", "--part", "a", "-N", "2", "--input", "data"})));
  EXPECT_EQ(federation->ok({"exec", job, "a", "--", "flux", "run", "-N", "2", "cat", "data"}),
            "staged\nstaged\n");
}

TEST_F(SlurmInside, PlaceholdersWaitForTheirInputsAndOutputsOutliveATimeLimit) {
  slurm.emplace();
  const std::string settings = std::string(quick_agent_settings) +
                               "url-command = ['sh', '-c', 'sleep 8; echo $0 > $1', '{from}', '{to}']\n";
  SiteTest::federate(slurm->source(), {.init_flags = {"--holds", "east=placeholder"},
                                       .agent_settings = {{"east", settings}},
                                       .mapped = {"east"}});
  const auto job = submit(
      "duration: 4s\nparts: [{name: a, cluster: east, nodes: 1, inputs: ['demo://source/in'], outputs: "
      "[out], command: 'cp in out; sleep 60'}]");
  reach(job, "timeout");
  federation->ok({"fetch", job, "--to", "got"});
  EXPECT_EQ(federation->read("got/a/out"), "demo://source/in\n");
}

TEST_F(SlurmInside, AMissingWorkdirIsFoundBeforeTheOtherPartStarts) {
  slurm.emplace();
  federate();
  const auto job =
      submit(fmt::format("duration: 1m\nparts:\n- {{cluster: east, nodes: 1, workdir: /absent, command: "
                         "'true'}}\n- {{cluster: alpha, nodes: 1, command: 'touch {}/ran'}}",
                         federation->work()));
  EXPECT_THAT(reach(job, "failed").at("reason").text, HasSubstr("cannot enter its workdir /absent"));
  EXPECT_FALSE(exists(federation->folder() / "work/ran"));
}

}  // namespace
}  // namespace tutti::test
