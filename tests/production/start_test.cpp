// A job starts at its first try, though its nodes are slow to come free. Schedulers have default settings.
#include <thread>

#include "core/model/text.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

constexpr const char* default_settings = "";

using SlurmStart = SlurmSite;

// Cancelling the site's job offers the booking an earlier start, on a node that is still COMPLETING.
TEST_F(SlurmStart, AJobStartsBehindAStubbornLocalJobAndItsEpilog) {
  slurm.emplace(SlurmClusterOptions{.nodes = 1,
                                    .fast_scheduling = false,
                                    .settings = {{"KillWait", ""}},
                                    .scripts = {{"Epilog", "sleep 20"}}});
  const std::string local = run_local_job({"--exclusive", "--time=60"}, "trap '' TERM; sleep 600");
  federate(default_settings);
  const std::string job = submit(coupled_job_of("1m", "nodes: 1, command: 'true'"));
  reach(job, "reserved");
  slurm->run({"scancel", local});
  expect_first_try(job);
}

// The second one's reservation opens at once, while the first one's lasts.
TEST_F(SlurmStart, AJobStartsCloseBehindAnotherBookingOnItsNode) {
  slurm.emplace(SlurmClusterOptions{.nodes = 1, .fast_scheduling = false, .settings = {{"KillWait", ""}}});
  federate(default_settings);
  const std::string first = submit(job_of("10s", "nodes: 1, command: sleep 8"));
  reach(first, "running");
  const std::string second = submit(job_of("10s", "nodes: 1, command: 'true'"));
  EXPECT_THAT(history_of(reach(second, "completed")), Not(HasSubstr("planned again")));
  expect_first_try(first);
}

TEST_F(SlurmStart, AJobStartsOnAPoweredDownNodeAndNoOtherIsWoken) {
  slurm.emplace(SlurmClusterOptions{
      .nodes = 3,
      .fast_scheduling = false,
      .settings = {{"SuspendTime", "3600"}, {"SuspendTimeout", "1"}, {"ResumeTimeout", "90"}},
      .scripts = {{"SuspendProgram", "true"}, {"ResumeProgram", "echo $1 >>woken"}}});
  slurm->run({"scontrol", "update", "NodeName=east[1-3]", "State=POWER_DOWN"});
  slurm->await("power saving", [&] { return slurm->run({"sinfo", "-h", "-pmain", "-o%t"}) == "idle~"; });
  for (const char* node : {"east1", "east2", "east3"}) slurm->switch_off(node);
  federate(default_settings);

  const std::string job = submit(coupled_job_of("1m", "nodes: 1, command: 'true'"));
  until("a node to be woken", [&] { return slurm->read("woken").ends_with('\n'); });
  const std::string woken = slurm->read("woken");
  ASSERT_THAT(woken, testing::MatchesRegex("east[1-3]\n"));
  std::this_thread::sleep_for(Seconds{40});  // its boot
  slurm->boot(std::string(trimmed(woken)));
  expect_first_try(job);
  EXPECT_EQ(slurm->read("woken"), woken);
}

// Nothing makes Slurm look at its queue between the stages. Its backfill does so every 30 s, which might
// suit one later stage by luck, but not all three.
TEST_F(SlurmStart, EveryLaterStageStartsOnTime) {
  slurm.emplace(SlurmClusterOptions{.nodes = 1, .fast_scheduling = false});
  federate(default_settings);
  expect_first_try(submit(R"(duration: 130s
parts:
  - {name: a, cluster: east, nodes: 1, duration: 10s, command: 'true'}
  - {name: b, cluster: east, nodes: 1, duration: 10s, offset: 40s, command: 'true'}
  - {name: c, cluster: east, nodes: 1, duration: 10s, offset: 80s, command: 'true'}
  - {name: d, cluster: east, nodes: 1, duration: 10s, offset: 120s, command: 'true'}
)"));
}

using FluxStart = FluxSite;

TEST_F(FluxStart, AJobStartsBehindHousekeeping) {
  flux.emplace("[job-manager.housekeeping]\ncommand = ['sleep', '35']\n");
  flux->run({"submit", "--nodes=2", "--time-limit=25s", "--wait-event=start", "sleep", "600"});
  federate();
  expect_first_try(submit(coupled_job_of("1m", "nodes: 2, command: 'true'")));
}

TEST_F(FluxStart, ABookingThatMovesUpStartsWhileALocalJobWaits) {
  flux.emplace();
  const std::string local =
      flux->run({"submit", "--nodes=2", "--time-limit=2m", "--wait-event=start", "sleep", "600"});
  federate();
  const std::string job = submit(job_of("10m", "nodes: 2, command: 'true'"));
  reach(job, "reserved");
  flux->run({"submit", "--nodes=2", "--time-limit=1h", "sleep", "3600"});
  flux->run({"cancel", local});
  expect_first_try(job);
}

// One victim leaves at once, and the other takes its time.
TEST_F(FluxStart, AJobThatPreemptsStartsWhileLocalJobsWait) {
  flux.emplace();
  federate("[policy.preemption]\ndelay = '0s'\ngrace = '20s'\n");
  reach(submit(job_of("1h", "nodes: 2, command: sleep 600", "preemptible: true\npriority: 1")), "running");
  flux->run({"submit", "--cc=1-2", "--nodes=1", "--time-limit=30m", "sleep", "3600"});
  expect_first_try(submit(job_of("1m", "nodes: 2, command: 'true'")));
}

// The local jobs are too long to be backfilled before the victims' own limits.
TEST_F(FluxStart, AJobStartsAfterPreemptingTwoThatEndApart) {
  flux.emplace();
  federate("[policy.preemption]\ndelay = '0s'\ngrace = '20s'\n");
  const Words victims{submit(job_of("1h", "nodes: 1, command: sleep 600", "preemptible: true\npriority: 1")),
                      submit(job_of("1h", "nodes: 1, command: \"trap '' TERM; sleep 600\"",
                                    "preemptible: true\npriority: 1"))};
  for (const std::string& victim : victims) reach(victim, "running");
  flux->run({"submit", "--cc=1-2", "--nodes=1", "--time-limit=2h", "sleep", "3600"});
  expect_first_try(submit(job_of("1m", "nodes: 2, command: 'true'")));
}

// Each local job would fit between the first stage's real end and 40 s after its booked end.
TEST_F(FluxStart, ALaterStageStartsThoughItsNodesCameFreeEarly) {
  flux.emplace();
  federate();
  const std::string job = submit(R"(duration: 2m
parts:
  - {name: first, cluster: east, nodes: 2, duration: 40s, command: sleep 5}
  - {name: second, cluster: east, nodes: 2, offset: 40s, command: 'true'}
)");
  reach(job, "running");
  flux->run({"submit", "--cc=1-2", "--nodes=1", "--time-limit=60s", "sleep", "600"});
  expect_first_try(job);
}

}  // namespace
}  // namespace tutti::test
