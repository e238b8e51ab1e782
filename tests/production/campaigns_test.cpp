// Arrays, restarts and late starts on real Slurm, as a mapped user and beside the site's own jobs.
#include <fmt/core.h>

#include <map>
#include <thread>

#include "tests/production/site_test.hpp"

namespace tutti::test {
namespace {

class SlurmCampaigns : public SlurmSite {
 protected:
  void SetUp() override {
    SlurmSite::SetUp();
    if (!IsSkipped()) slurm.emplace();
  }
};

// There are enough members for the broker to plan them on predictions.
TEST_F(SlurmCampaigns, AScriptsArrayRunsBesideTheSitesOwnJobAndAcrossARestart) {
  federate();
  run_local_job({"-n1", "-t5"}, "sleep 300");
  const std::string script = federation->write("sweep.sh",
                                               "#!/bin/sh\n#SBATCH --array=1-12 -n1 -t1 -o out-%A-%a\nsrun "
                                               "sh -c 'echo $SLURM_ARRAY_TASK_ID $(id -un)'\n");
  federation->ok({"submit", "--on", "east", "-D", federation->work(), script});
  reach("1", "completed");
  federation->kill("east");
  federation->launch("east");
  for (int index = 1; index <= 12; ++index) {
    reach(std::to_string(index), "completed");
    EXPECT_EQ(federation->read(fmt::format("work/out-1-{}", index)),
              fmt::format("{} {}\n", index, ordinary_account));
  }
}

TEST_F(SlurmCampaigns, ABatchOfWholeNodesIsBookedWithoutAGap) {
  federate(quick_agent_settings, "[policy.scheduler]\nqueue-policy = 'conservative'");
  submit(job_of("1h", "nodes: 1, command: 'true'", "array: 1-40\nnot-before: +1d"));
  std::map<std::string, int> starting_at;
  for (int id = 1; id <= 40; ++id) ++starting_at[reach(std::to_string(id), "reserved").at("start").text];
  const int nodes = starting_at.begin()->second;
  EXPECT_GT(nodes, 1);
  EXPECT_EQ(std::ssize(starting_at), (40 + nodes - 1) / nodes);
}

TEST_F(SlurmCampaigns, AWarnedJobRestartsFromItsCheckpoint) {
  federate();
  const std::string train = "test -e saved && exit 0; trap \"touch saved; exit 75\" USR1; sleep 600 & wait";
  const std::string job =
      submit(job_of("20s", fmt::format("cores: 1, command: '{}'", train),
                    "signal: USR1@12s\nrestarts: {when: [75], max: 1}\nsame-clusters: true"));
  EXPECT_EQ(reach(job, "completed").at("restarts").text, "1");
}

TEST_F(SlurmCampaigns, AFixedStartOutlastsAnOutageOfTheBroker) {
  federate();
  const std::string job = submit(job_of("3m", "nodes: 1, command: 'true'", "start: +20s\nlate-start: 90s"));
  reach(job, "reserved");
  federation->kill("broker");
  std::this_thread::sleep_for(Seconds{38});
  federation->launch("broker");
  federation->await_clusters();
  reach(job, "completed");
  EXPECT_THAT(federation->ok({"events", job}), HasSubstr(" late"));
}

}  // namespace
}  // namespace tutti::test
