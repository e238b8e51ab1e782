#include <gmock/gmock.h>

#include "agent/backends/flux/flux.hpp"
#include "core/model/text.hpp"
#include "tests/sites/flux_instance.hpp"
#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

TEST(FluxFederation, OneJobSpansFluxSlurmAndALocalCluster) {
  for (const auto& skip_reason : {FluxInstance::skip_reason(), TestSlurmCluster::skip_reason()}) {
    if (skip_reason) GTEST_SKIP() << *skip_reason;
  }
  const FluxInstance north;
  const TestSlurmCluster east;
  TestFederation federation(
      {.clusters = {{"north", north.source()}, {"east", east.source()}, {"alpha", "1x1"}}});
  EXPECT_THAT(federation.ok({"doctor", "agents/north.toml"}),
              testing::HasSubstr("can run the shepherd: yes"));

  const std::string job = federation.submit(clock_job({"north", "east", "alpha"}));
  start_skew(federation, job);
  const std::string id = federation.query_json({"show", job}).at("parts").items.at(0).at("native_id").text;
  EXPECT_THAT(north.run({"jobs", "-no", "{name}", id}), testing::StartsWith("tutti-"));
  federation.until("both sites to be empty",
                   [&] { return east.is_empty() && north.run({"jobs", "-n"}).empty(); });
}

TEST(FluxFederation, WindowsFollowTheQueuesAndAgreeWithFluxionAndAJobKeepsItsQueueAndBank) {
  if (const auto skip_reason = FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
  const FluxInstance north(R"(
[policy.jobspec.defaults.system]
queue = "batch"
[queues.batch]
[queues.debug]
policy.limits.duration = "10m"
)");
  north.run({"queue", "start", "--all"});
  const std::string local = north.run({"submit", "-N2", "-t1000s", "sleep", "600"});
  north.run({"job", "wait-event", local, "start"});
  TestFederation federation({.clusters = {{"north", north.source()}}});
  const auto debug_job = [&](const std::string& duration) {
    return federation.job_file(
        "duration: " + duration +
        "\nparts: [{name: a, nodes: 1, partition: debug, account: ocean, command: 'true'}]");
  };

  const std::string fluxions = north.run({"python", "-c", R"(
import flux, flux.job
jobspec = flux.job.JobspecV1.from_command(["true"], num_nodes=1, exclusive=True, duration=60).dumps()
print(flux.Flux().rpc("sched-fluxion-resource.match",
                      {"cmd": "without_allocating_future", "jobid": 1, "jobspec": jobspec}).get()["at"]))"});
  const Seconds ours{
      federation.query_json({"windows", debug_job("1m")}).at("earliest").at("start").as_integer(0)};
  const Seconds clean_up{2};
  EXPECT_EQ(ours, Seconds{std::stoll(fluxions)} + clean_up + agent::flux_overhead.early);

  const ProcessResult refused = federation.tutti({"submit", debug_job("1h")});
  EXPECT_EQ(refused.exit_code, 1);
  EXPECT_THAT(refused.errors, testing::HasSubstr("debug"));

  north.run({"cancel", local});
  const std::string job(trimmed(federation.ok({"submit", debug_job("1m")})));
  const Value done = federation.await_state(job, "completed", Seconds{90});
  EXPECT_EQ(north.run({"jobs", "-no", "{queue} {bank}", done.at("parts").items.at(0).at("native_id").text}),
            "debug ocean");
}

constexpr const char* four_cores_a_node = R"(
[resource]
noverify = true
norestrict = true
config = [{hosts = "n[0-1]", cores = "0-3"}]
)";

TEST(FluxFederation, AJobspecFromAnotherInstanceStaysInsideItsPartAndGetsItsSignal) {
  if (const auto skip_reason = FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
  const FluxInstance north(four_cores_a_node);
  TestFederation federation({.clusters = {{"north", north.source()}}});
  const std::string jobspec =
      north.run({"run", "--dry-run", "-n2", "-c3", "-t40s", "-ocpu-affinity=off", "--signal=USR1@35s",
                 "--env=PATH=/usr/bin", "sh", "-c",
                 "trap 'echo $((TUTTI_END - $(date +%s))); exit 0' USR1; sleep 600 & wait"});
  ASSERT_THAT(jobspec, testing::HasSubstr(north.uri()));

  const std::string job = federation.submit(jobspec);
  const Value done = federation.await_state(job, "completed", Seconds{90});
  const std::string log = federation.ok({"logs", job, done.at("parts").items.at(0).at("name").text});
  EXPECT_THAT(log, testing::ContainsRegex("(^|\n)[23][0-9]\n[23][0-9]\n"));
  EXPECT_EQ(split(north.run({"jobs", "-an"}), '\n').size(), 1U);
}

TEST(FluxFederation, PartsShareNodesCoreByCoreOnceAStoppedQueueHasStarted) {
  if (const auto skip_reason = FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
  const FluxInstance north(four_cores_a_node);
  north.run({"queue", "stop"});
  TestFederation federation({.clusters = {{"north", north.source()}}});
  const std::string job = federation.submit(R"(duration: 5m
parts: [{name: a, cores: 3, command: 'true'}, {name: b, cores: 3, command: 'true'}, {name: c, cores: 2, command: 'true'}])");
  EXPECT_THAT(federation.query_json({"show", job}).at("reason").text,
              testing::HasSubstr("its queue is stopped"));

  north.run({"queue", "start"});
  EXPECT_THAT(to_json(federation.await_state(job, "completed", Seconds{120})),
              testing::Not(testing::HasSubstr("planned again")));
}

TEST(FluxFederation, ABookingMovesOffADrainedNodeAndAnUrgentJobPreemptsAnExtendedOne) {
  if (const auto skip_reason = FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
  const FluxInstance north;
  TestFederation federation({.clusters = {{"north", north.source()}},
                             .policy = "[policy.preemption]\ndelay = '0s'\ngrace = '1s'\n"});
  const auto native_id = [&](const std::string& job) {
    return federation.await_state(job, "reserved").at("parts").items.at(0).at("native_id").text;
  };
  const std::string later = federation.submit(clock_job({"north"}, "start: +1d\n"));
  const std::string first_id = native_id(later);
  north.run({"resource", "drain", "0"});
  federation.until("the move", [&] { return native_id(later) != first_id; });

  const std::string victim = federation.submit(
      "duration: 10m\npreemptible: true\npriority: 1\nparts: [{name: a, cluster: north, nodes: 1, command: "
      "sleep 600}]");
  const std::string running_id =
      federation.await_state(victim, "running", Seconds{90}).at("parts").items.at(0).at("native_id").text;
  federation.ok({"update", victim, "--duration", "1h"});
  EXPECT_GT(std::stod(north.run({"jobs", "-no", "{duration}", running_id})), 3600);

  const std::string urgent = federation.submit(clock_job({"north"}));
  federation.await_state(victim, "preempted", Seconds{60});
  federation.await_state(urgent, "completed", Seconds{120});
}

}  // namespace
}  // namespace tutti::test
