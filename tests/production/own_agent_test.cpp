// An ordinary account's own agent on Slurm with accounting: in granted reservations, and with placeholders.
#include <regex>
#include <thread>

#include "tests/site_fixture/site_test.hpp"
#include "tests/sites/history.hpp"

namespace tutti::test {
namespace {

class SlurmGranted : public SlurmSite {
 protected:
  void join(SlurmClusterOptions options = {.nodes = 3}) {
    options.accounting = true;
    slurm.emplace(std::move(options));
    SiteTest::federate(slurm->source(), {.init_flags = {"--holds", "east=granted"},
                                         .agent_settings = {{"east", quick_agent_settings}},
                                         .unprivileged = {"east"}});
  }

  void grant(const std::string& name, Words settings) {
    settings.insert(settings.begin(), {"scontrol", "create", "reservation", "ReservationName=" + name});
    slurm->run(settings);
  }

  std::int64_t start_of(const std::string& job) {
    const Value seen = show(job);
    return seen.find("start") != nullptr ? seen.at("start").as_integer() : 0;
  }

  std::string doctor() { return federation->tutti({"doctor", "agents/east.toml"}).output; }

  const std::string for_us = fmt::format("Users={}", ordinary_account);
};

TEST_F(SlurmGranted, JobsShareOneOnABusyClusterAndLeaveItAsItWas) {
  join();
  slurm->run({"sacctmgr", "-i", "add", "account", "beamline"});
  slurm->run({"sacctmgr", "-i", "add", "user", ordinary_account, "Account=beamline"});
  grant("theirs", {"Users=root", "Nodes=east1", "StartTime=now+2hours", "Duration=10"});
  EXPECT_THAT(doctor(), HasSubstr("theirs is for other users or accounts"));
  run_local_job({"--nodelist=east1", "--exclusive", "--time=60"}, "sleep 3600");
  slurm->run({"sbatch", "--nodes=3", "--time=60", "--wrap", "true"});
  grant("beam", {"Accounts=beamline", "Nodes=east[2-3]", "StartTime=now+20seconds", "Duration=30"});
  const auto without_state = [&] {
    return std::regex_replace(slurm->reservations(), std::regex("State=\\w+"), "");
  };
  const std::string before = without_state();

  const std::string report = "command: 'echo $SLURM_JOB_RESERVATION $SLURM_JOB_ACCOUNT'";
  federation->write("work/run.sh", "#!/bin/sh\n#SBATCH --reservation=beam -N1 -n2\nsrun hostname | wc -l\n");
  const std::string script = submit(job_of("1m", fmt::format("script: {}/run.sh", federation->work())));
  const std::string shared = submit(job_of("1m", "cores: 2, " + report));
  const std::string wide = submit(coupled_job_of("1m", "nodes: 2, " + report));
  EXPECT_EQ(reach(wide, "reserved").at("parts").items.at(0).at("guarantee").text, "reserved");
  EXPECT_THAT(refusal_of(job_of("1m", "nodes: 1, reservation: theirs, command: 'true'")),
              HasSubstr("beam has 2 nodes"));
  federation->kill("east");
  federation->launch("east");

  for (const std::string& job : {script, shared, wide}) expect_first_try(job);
  EXPECT_EQ(output_of(script), "2");
  EXPECT_EQ(output_of(shared), "beam beamline");
  EXPECT_EQ(output_of(wide), "beam beamline");
  EXPECT_THAT(doctor(), AllOf(HasSubstr("beam has 2 nodes"), HasSubstr("can run the shepherd: yes")));
  EXPECT_EQ(without_state(), before);
}

TEST_F(SlurmGranted, BookingsFollowItsRepeatsItsMoveAndItsWithdrawal) {
  join();
  const std::int64_t opens = std::time(nullptr) + 3600;
  grant("daily",
        {for_us, "Nodes=east[1-2]", fmt::format("StartTime=uts{}", opens), "Duration=60", "Flags=DAILY"});
  const std::string first = submit(coupled_job_of("40m", "nodes: 2, command: 'true'"));
  const std::string second = submit(job_of("40m", "nodes: 2, command: 'true'"));
  const auto await_start_after = [&](const std::string& job, std::int64_t time) {
    until("a booking", [&] { return start_of(job) >= time && start_of(job) < time + 120; });
  };
  await_start_after(first, opens);
  await_start_after(second, opens + 86400);

  slurm->run({"scontrol", "update", "ReservationName=daily", fmt::format("StartTime=uts{}", opens + 7200),
              "Duration=60"});
  await_start_after(first, opens + 7200);
  await_start_after(second, opens + 7200 + 86400);

  slurm->run({"scontrol", "delete", "ReservationName=daily"});
  await_reason(first, "grants no reservation");
  EXPECT_THAT(history_of(show(first)), HasSubstr("withdrawn the reservation daily"));
  EXPECT_TRUE(slurm->is_empty());
}

TEST_F(SlurmGranted, ItsPartitionIsFoundAndARunningJobIsNotExtended) {
  join({.nodes = 3, .lines = "PartitionName=special Nodes=east[2-3]"});
  slurm->run({"scontrol", "update", "PartitionName=main", "Nodes=east1"});
  grant("beam", {for_us, "PartitionName=special", "NodeCnt=2", "StartTime=now", "Duration=30"});
  const std::string job = submit(job_of("2m", "nodes: 2, command: 'sleep 100'"));
  EXPECT_EQ(slurm->run({"squeue", "-h", "-o%P %v", "-j", native_id_of(reach(job, "running"))}),
            "special beam");
  EXPECT_THAT(federation->tutti({"update", job, "--duration", "10m"}).errors, HasSubstr("only an operator"));
  federation->ok({"cancel", job});
  until("the job to leave", [&] { return slurm->run({"squeue", "-h"}).empty(); });
}

TEST_F(SlurmGranted, AJobWakesItsNodeInTime) {
  join({.settings = {{"SuspendTime", "3600"}, {"SuspendTimeout", "1"}, {"ResumeTimeout", "60"}},
        .scripts = {{"SuspendProgram", "true"}, {"ResumeProgram", "echo $1 >>woken"}}});
  grant("beam", {for_us, "Nodes=east1", "StartTime=now", "Duration=30"});
  slurm->run({"scontrol", "update", "NodeName=east1", "State=POWER_DOWN"});
  slurm->await("power saving", [&] {
    return slurm->run({"scontrol", "show", "node", "east1"}).find("POWERED_DOWN") != std::string::npos;
  });
  slurm->switch_off("east1");

  const std::string job = submit(coupled_job_of("1m", "nodes: 1, command: 'true'"));
  until("the node to be woken", [&] { return slurm->read("woken").ends_with('\n'); });
  std::this_thread::sleep_for(Seconds{25});  // its boot
  slurm->boot("east1");
  expect_first_try(job);
}

class SlurmPlaceholders : public SlurmSite {
 protected:
  void SetUp() override {
    SlurmSite::SetUp();
    if (IsSkipped()) return;
    slurm.emplace(SlurmClusterOptions{.accounting = true});
    west.emplace(SlurmClusterOptions{.name = "west"});
    federation.emplace(FederationOptions{
        .clusters = {{"east", slurm->source()}, {"west", west->source()}},
        .init_flags = {"--holds", "east=placeholder", "--holds", "west=placeholder"},
        .agent_settings = {{"east", "poll-interval = '2s'"}, {"west", "poll-interval = '2s'"}},
        .unprivileged = {"east", "west"},
        .pause = Millis{500}});
  }
  void TearDown() override {
    SlurmSite::TearDown();
    federation.reset();
  }

  std::string submit_pair(const std::string& more) {
    return submit(job_of("2m", "nodes: 1, command: 'true'", more) +
                  fmt::format("  - {{name: b, cluster: west, nodes: 2, workdir: {}, command: 'echo ran'}}\n",
                              federation->work()));
  }

  // One of the facts about a part's placeholder, or empty.
  std::string placeholder(const std::string& job, std::size_t part, const char* fact) {
    const Value seen = show(job);
    const Value* found = seen.at("parts").items.at(part).find("placeholder");
    return found != nullptr && found->find(fact) != nullptr ? found->at(fact).text : "";
  }

  std::optional<TestSlurmCluster> west;
};

TEST_F(SlurmPlaceholders, TheQuickSiteIsSentToOnlyWhenTheSlowOneRuns) {
  const std::string blocker = run_local_job({"--nodes=2", "--exclusive", "--time=60"}, "sleep 3600");
  slurm->run({"sbatch", "--nodes=2", "--exclusive", "--time=10", "--wrap", "true"});
  const std::string job = submit_pair("idle-budget: 10m");
  until("the site's estimate", [&] { return !placeholder(job, 0, "estimated_start").empty(); });
  EXPECT_EQ(placeholder(job, 0, "position"), "2");
  EXPECT_EQ(placeholder(job, 1, "state"), "withheld");
  EXPECT_THAT(federation->ok({"show", job}),
              AllOf(HasSubstr("SITE'S ESTIMATE"), HasSubstr("0s of a budget of 10m")));
  EXPECT_EQ(slurm->run({"squeue", "-h", "-o%l", "-j", native_id_of(show(job))}), "13:00");
  EXPECT_EQ(west->run({"squeue", "-h", "-tall"}), "");

  slurm->run({"scancel", blocker});
  expect_first_try(job);
}

TEST_F(SlurmPlaceholders, APlaceIsKeptWhileTheOtherSpendsTheBudgetAndTheAgentIsAway) {
  // A job of the same user's takes a core and the user's one running job. The calendar shows a free node.
  modify("user", ordinary_account, "MaxJobs=1");
  const std::string blocker = slurm->run(as_ordinary_account(
      {"sbatch", "--parsable", "--time=60", "--chdir=/", "--output=/dev/null", "--wrap", "sleep 3600"}));
  const std::string job = submit_pair("idle-budget: 15s");
  until("idling", [&] { return placeholder(job, 1, "state") == "idling"; });
  const std::string place = native_id_of(show(job));
  until("the withdrawal", [&] { return placeholder(job, 1, "state") == "withheld" && west->is_empty(); });
  EXPECT_LE(show(job).at("idle_seconds").as_integer(), 16);

  federation->kill("east");
  until("the cluster to be down", [&] { return federation->tutti({"doctor"}).exit_code != 0; });
  federation->launch("east");
  federation->await_clusters();
  slurm->run({"scancel", blocker});
  EXPECT_EQ(native_id_of(reach(job, "completed")), place);
  EXPECT_EQ(federation->ok({"logs", job, "b"}), "ran\n");
}

}  // namespace
}  // namespace tutti::test
