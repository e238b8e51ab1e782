// Arrays, restarts and late starts on real Slurm, as a mapped user, and on real Flux.
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

constexpr const char* conservative_backfill = "[policy.scheduler]\nqueue-policy = 'conservative'";

// What is expected of either kind of site.
template <class Site>
class Campaigns : public Site {
 protected:
  // There are enough members for the broker to plan them on predictions.
  void expect_an_array_to_run_across_a_restart(const std::string& task, const std::string& account) {
    TestFederation& tutti = *this->federation;
    const std::string script =
        tutti.write("sweep.sh", "#!/bin/sh\n#SBATCH --array=1-12 -n1 -t1 -o out-%A-%a\n" + task + "\n");
    tutti.ok({"submit", "--on", "east", "-D", tutti.work(), script});
    this->reach("1", "completed");
    tutti.kill("east");
    tutti.launch("east");
    for (int index = 1; index <= 12; ++index) {
      this->reach(std::to_string(index), "completed");
      EXPECT_EQ(tutti.read(fmt::format("work/out-1-{}", index)), fmt::format("{} {}\n", index, account));
    }
  }

  void expect_whole_nodes_to_be_booked_without_a_gap() {
    this->submit(this->job_of("1h", "nodes: 1, command: 'true'", "array: 1-40\nnot-before: +1d"));
    std::map<std::string, int> starting_at;
    for (int id = 1; id <= 40; ++id)
      ++starting_at[this->reach(std::to_string(id), "reserved").at("start").text];
    const int nodes = starting_at.begin()->second;
    EXPECT_GT(nodes, 1);
    EXPECT_EQ(std::ssize(starting_at), (40 + nodes - 1) / nodes);
  }

  void expect_a_restart_from_a_checkpoint() {
    const std::string train = "test -e saved && exit 0; trap \"touch saved; exit 75\" USR1; sleep 600 & wait";
    const std::string job =
        this->submit(this->job_of("20s", fmt::format("cores: 1, command: '{}'", train),
                                  "signal: USR1@12s\nrestarts: {when: [75], max: 1}\nsame-clusters: true"));
    EXPECT_EQ(this->reach(job, "completed").at("restarts").text, "1");
  }

  void expect_a_fixed_start_to_outlast_an_outage() {
    const std::string job =
        this->submit(this->job_of("3m", "nodes: 1, command: 'true'", "start: +20s\nlate-start: 90s"));
    this->reach(job, "reserved");
    this->federation->kill("broker");
    std::this_thread::sleep_for(Seconds{38});
    this->federation->launch("broker");
    this->federation->await_clusters();
    this->reach(job, "completed");
    EXPECT_THAT(this->federation->ok({"events", job}), HasSubstr(" late"));
  }
};

class SlurmCampaigns : public Campaigns<SlurmSite> {
 protected:
  void SetUp() override {
    SlurmSite::SetUp();
    if (!IsSkipped()) slurm.emplace();
  }
};

class FluxCampaigns : public Campaigns<FluxSite> {
 protected:
  void SetUp() override {
    FluxSite::SetUp();
    if (!IsSkipped())
      flux.emplace(
          "[resource]\nnoverify = true\nnorestrict = true\nconfig = [{hosts = 'n[0-1]', cores = '0-3'}]\n");
  }
};

TEST_F(SlurmCampaigns, AScriptsArrayRunsBesideTheSitesOwnJobAndAcrossARestart) {
  federate();
  run_local_job({"-n1", "-t5"}, "sleep 300");
  expect_an_array_to_run_across_a_restart("srun sh -c 'echo $SLURM_ARRAY_TASK_ID $(id -un)'",
                                          ordinary_account);
}

TEST_F(FluxCampaigns, AScriptsArrayRunsBesideTheSitesOwnJobAndAcrossARestart) {
  federate();
  flux->run({"job", "wait-event", flux->run({"submit", "-n1", "-t5m", "sleep", "300"}), "start"});
  expect_an_array_to_run_across_a_restart("echo $SLURM_ARRAY_TASK_ID $(id -u)", std::to_string(::getuid()));
}

TEST_F(SlurmCampaigns, ABatchOfWholeNodesIsBookedWithoutAGap) {
  federate(quick_agent_settings, conservative_backfill);
  expect_whole_nodes_to_be_booked_without_a_gap();
}

TEST_F(FluxCampaigns, ABatchOfWholeNodesIsBookedWithoutAGap) {
  federate(conservative_backfill);
  expect_whole_nodes_to_be_booked_without_a_gap();
}

TEST_F(SlurmCampaigns, AWarnedJobRestartsFromItsCheckpoint) {
  federate();
  expect_a_restart_from_a_checkpoint();
}

TEST_F(FluxCampaigns, AWarnedJobRestartsFromItsCheckpoint) {
  federate();
  expect_a_restart_from_a_checkpoint();
}

TEST_F(SlurmCampaigns, AFixedStartOutlastsAnOutageOfTheBroker) {
  federate();
  expect_a_fixed_start_to_outlast_an_outage();
}

TEST_F(FluxCampaigns, AFixedStartOutlastsAnOutageOfTheBroker) {
  federate();
  expect_a_fixed_start_to_outlast_an_outage();
}

}  // namespace
}  // namespace tutti::test
