#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include "core/model/text.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;

ProcessResult broker_with(const TestFederation& federation, Words flags) {
  flags.insert(flags.begin(), {"tutti-broker", "--config", "broker.toml"});
  return execute(flags, {}, federation.folder());
}

TEST(Recovery, CarriesARunningJobAndItsWatchersThroughRestarts) {
  TestFederation federation;
  const auto job = federation.submit(pair_job(fmt::format(
      "echo before; until [ -e {}/go ]; do sleep 0.1; done; echo after", federation.folder().string())));
  const auto wait = federation.in_background({"wait", job}, "wait.log");
  const auto logs = federation.in_background({"logs", "-f", job, "a"}, "logs.log");
  federation.until("output", [&] { return federation.read("logs.log") == "before\n"; });
  for (const auto* name : {"broker", "alpha"}) federation.kill(name);
  for (const auto* name : {"broker", "alpha"}) federation.launch(name);
  federation.await_clusters();
  federation.write("go", "");
  EXPECT_EQ(wait->wait(Seconds{30}), 0);
  EXPECT_EQ(logs->wait(Seconds{30}), 0);
  EXPECT_THAT(federation.read("logs.log"),
              AllOf(testing::StartsWith("before\n"), testing::EndsWith("after\n")));
  EXPECT_EQ(federation.ok({"logs", job, "a"}), "before\nafter\n");
}

TEST(Recovery, RunsALargeJobThatWasOnlyOnDisk) {
  TestFederation federation;
  const auto job =
      federation.submit(fmt::format("duration: 1m\nnot-before: +5s\nparts: [{{name: a, cluster: alpha, "
                                    "nodes: 1, command: 'echo ${{#BIG}}', env: {{BIG: {}}}}}]",
                                    std::string(100'000, 'x')));
  federation.await_state(job, "reserved");
  for (const auto* name : {"broker", "alpha"}) federation.kill(name);
  for (const auto* name : {"broker", "alpha"}) federation.launch(name);
  federation.await_state(job, "completed");
  EXPECT_EQ(federation.ok({"logs", job, "a"}), "100000\n");
}

TEST(Recovery, RunsEveryAcceptedJobOnceThroughRandomKills) {
  constexpr int rounds = 12;
  constexpr int jobs_a_round = 4;
  TestFederation federation;
  Words submit{"submit"};
  submit.insert(submit.end(), jobs_a_round,
                federation.job_file(pair_job(
                    fmt::format("echo $TUTTI_JOB_ID$TUTTI_PART >> {}/ran", federation.folder().string()))));
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  SCOPED_TRACE(fmt::format("--gtest_random_seed={}", testing::UnitTest::GetInstance()->random_seed()));
  for (int round = 0; round < rounds; ++round) {
    const auto submitter = federation.in_background(submit, "submit.log");
    std::this_thread::sleep_for(Millis{random() % (round % 2 == 0 ? 40 : 1200)});
    const auto* victim = std::array{"broker", "broker", "alpha", "beta"}[random() % 4];
    federation.kill(victim);
    federation.launch(victim);
    ASSERT_EQ(submitter->wait(Seconds{30}), 0) << federation.read("submit.log");
  }
  federation.until(
      "all to settle",
      [&] {
        return federation.query_json({"jobs"}).items.empty() &&
               federation.query_json({"bookings"}).items.empty();
      },
      Seconds{90});

  const auto jobs = federation.query_json({"jobs", "--all"});
  EXPECT_EQ(column(jobs, "state"), Words(std::size_t{rounds} * jobs_a_round, "completed"));
  Words once;
  for (const auto& id : column(jobs, "id")) once.insert(once.end(), {id + "a", id + "b"});
  const auto ran = federation.read("ran");
  EXPECT_THAT(split(trimmed(ran), '\n'), testing::UnorderedElementsAreArray(once));
}

TEST(Recovery, HoldsARestoredBrokersJobsAndRunsNoneTwice) {
  TestFederation federation;
  const auto booked = federation.submit(tomorrows_job());
  const auto ran = federation.submit(pair_job(fmt::format("echo x >> {}/ran", federation.folder().string()),
                                              "duration: 1m\nnot-before: +3s"));
  ASSERT_THAT(broker_with(federation, {"--backup", "copy.db"}), Exits(0, "tutti recover"));
  federation.ok({"wait", ran});
  const auto forgotten = federation.submit(tomorrows_job());
  federation.await_state(forgotten, "reserved");
  const auto cursor = column(federation.query_json({"show", forgotten}).at("history"), "cursor").back();

  federation.kill("broker");
  fs::remove_all(federation.folder() / "state/broker");
  fs::create_directory(federation.folder() / "state/broker");
  fs::rename(federation.folder() / "copy.db", federation.folder() / "state/broker/broker.db");
  federation.launch("broker");
  federation.until("recovery", [&] { return federation.tutti({"recover"}, "admin").exit_code == 0; });

  federation.await_state(booked, "reserved");
  federation.until("only the known booking", [&] {
    return column(federation.query_json({"bookings"}), "job") == Words{booked, booked};
  });
  const auto fresh = federation.submit(pair_job("true"));
  federation.ok({"wait", fresh});
  EXPECT_GT(std::stoi(fresh), std::stoi(forgotten));
  EXPECT_THAT(federation.ok({"events", "--after", cursor, "--job", fresh}), HasSubstr("submitted by alice"));
  EXPECT_EQ(federation.read("ran"), "x\nx\n");
}

TEST(Recovery, RefusesASecondBrokerAndADamagedStore) {
  TestFederation federation;
  EXPECT_THAT(broker_with(federation, {}), Exits(1, "in use"));
  federation.daemon("broker").signal(SIGTERM);
  EXPECT_EQ(federation.daemon("broker").wait(Seconds{10}), 0);
  federation.write("state/broker/broker.db", std::string(8192, 'x'));
  EXPECT_THAT(broker_with(federation, {}), Exits(1, "damaged"));
}

TEST(Recovery, AcknowledgesNothingThatAFullDiskRefused) {
  TestFederation federation;
  const auto kept = federation.submit(pair_job("true", "duration: 1m\npriority: 0"));
  const rlimit no_growth{16384, 16384};
  ASSERT_EQ(prlimit(federation.daemon("broker").pid(), RLIMIT_FSIZE, &no_growth, nullptr), 0);
  const auto lost = federation.tutti({"submit", "job1.yaml"}, "alice", {{"TUTTI_TIMEOUT", "1"}});
  EXPECT_THAT(lost, Exits(3, "--key"));
  EXPECT_EQ(federation.daemon("broker").wait(Seconds{10}), 1);
  EXPECT_THAT(federation.read("broker.log"), HasSubstr("broker.db"));
  federation.launch("broker");
  EXPECT_THAT(column(federation.query_json({"jobs"}), "id"), ElementsAre(kept));
}

}  // namespace
}  // namespace tutti::test
