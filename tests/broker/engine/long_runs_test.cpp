// Restarts, late starts, and what is kept of a job's description.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

using Restarting = Scenario;

TEST_F(Restarting, AJobRunsAgainAfterItsTimeLimitUntilItHasHadItsRestarts) {
  open({{"alpha"}, {"beta"}});
  const JobId id =
      submit(job(10, {part("alpha"), part("beta")}, {.restarts = {{.on_timeout = true, .max = 30}}}));
  ASSERT_TRUE(testbed->run_until([&] { return view(id).attempt == 2; }, 20s));
  restart_broker();
  EXPECT_TRUE(reaches(id, timeout, 10min));
  EXPECT_EQ(view(id).attempt, 31);
  EXPECT_THAT(view(id).reason, HasSubstr("it has had all of its 30 restarts"));
}

TEST_F(Restarting, OnlyTheNamedEndingsCount) {
  open({{"alpha"}});
  const Restarts restarts{.on_exit_codes = {75}, .max = 2};
  const JobId named = submit(job(10, {part("alpha", 1, runs_for(1, 75))}, {.restarts = restarts}));
  const JobId other = submit(job(10, {part("alpha", 1, runs_for(1, 1))}, {.restarts = restarts}));
  const JobId slow = submit(job(10, {part("alpha")}, {.restarts = restarts}));
  const JobId cancelled_one = submit(
      job(10, {part("alpha", 1, ignoring_sigterm(runs_for(99)))}, {.restarts = {{.on_timeout = true}}}));
  run_for(15s);
  perform(client::Cancel{cancelled_one});
  run_for(1min);
  EXPECT_THAT((std::array{view(named).attempt, view(other).attempt, view(slow).attempt}),
              ElementsAre(3, 1, 1));
  EXPECT_EQ(state(cancelled_one), cancelled);
}

TEST_F(Restarting, AfterTheWarningEveryPartFinishesItsCheckpoint) {
  open({{"alpha"}, {"beta"}});
  const auto first_attempt_takes = [&](std::int64_t exits_at) {
    const JobId id =
        start(job(100, {part("alpha", 1, runs_for(exits_at, 75)), part("beta", 1, runs_for(95, 1))},
                  {.warning = {{"USR1", 20s}}, .restarts = {{.on_exit_codes = {75}, .max = 1}}}));
    const Instant began = testbed->clock.now();
    EXPECT_TRUE(testbed->run_until([&] { return view(id).attempt == 2; }, 2min));
    return std::chrono::round<Seconds>(testbed->clock.now() - began);
  };
  EXPECT_EQ(first_attempt_takes(81), 95s);
  EXPECT_EQ(first_attempt_takes(30), 30s);
}

TEST_F(Restarting, SameClustersWaitsForThemAndIsNotPartOfTheDescription) {
  open({{"alpha", 1}, {"beta", 1}});
  const JobId id =
      start(job(10, {part("")}, {.restarts = {{.on_timeout = true, .max = 1}}, .same_clusters = true}));
  const auto first = clusters_of(id);
  occupy(first[0], 1, {booking(id).second, 100});
  ASSERT_TRUE(reaches(id, timeout, 3min));
  EXPECT_EQ(clusters_of(id), first);
  EXPECT_EQ(booking(id).first, 100);
  EXPECT_THAT(ask<client::Description>(client::ShowSpec{id}).job.parts[0].clusters, IsEmpty());
}

class LateStart : public Scenario {
 protected:
  JobId book_beam_time(Seconds late_start = 30min) {
    return submit(
        job(8 * 3600, {part("alpha", 4), part("beta")}, {.start = at(100), .late_start = late_start}));
  }
};

TEST_F(LateStart, AnAgentsOutageCostsOnlyItsOwnLength) {
  for (const Seconds late_start : {0s, 1800s}) {
    open({{"alpha"}, {"beta"}});
    const JobId id = book_beam_time(late_start);
    run_for(95s);
    testbed->crash_agent(agent("beta"));
    run_for(18s);
    testbed->start_agent(agent("beta"));
    EXPECT_TRUE(reaches(id, late_start > 0s ? running : failed, 3s)) << view(id).reason;
  }
  EXPECT_EQ(shepherd("alpha", JobId{1}).start_signal.end, at(100 + 8 * 3600));
}

TEST_F(LateStart, SoDoesTheBrokers) {
  open({{"alpha"}, {"beta"}});
  const JobId id = book_beam_time();
  run_for(95s);
  restart_broker(10min);
  EXPECT_TRUE(reaches(id, running, 3s)) << view(id).reason;
  EXPECT_EQ(booking(id), Span(100, 100 + 8 * 3600));
}

TEST_F(LateStart, ALostNodeIsWaitedForAndTheEndStays) {
  open({{"alpha"}, {"beta"}});
  const JobId id = book_beam_time();
  agent("alpha").view.load = {{"0", {at(0)}, true}};
  testbed->report_site_view(agent("alpha"));
  run_for(10min);
  EXPECT_EQ(state(id), pending);
  agent("alpha").view.load.clear();
  testbed->report_site_view(agent("alpha"));
  EXPECT_TRUE(reaches(id, running, 3s)) << view(id).reason;
  EXPECT_EQ(booking(id).second, 100 + 8 * 3600);
}

TEST_F(LateStart, ItIsBookedForWhenThereIsRoomOrRefused) {
  open({{"alpha"}, {"beta"}});
  occupy("alpha", 1, {50, 700});
  EXPECT_THAT(refusal(job(3600, {part("alpha", 4)}, {.start = at(100), .late_start = 599s})),
              HasSubstr("cannot be met"));
  EXPECT_EQ(booking(book_beam_time()), Span(700, 100 + 8 * 3600));
}

TEST_F(LateStart, ItFailsOnceThatHasPassedToo) {
  open({{"alpha"}, {"beta"}});
  const JobId id = book_beam_time(5min);
  run_for(95s);
  testbed->crash_agent(agent("beta"));
  EXPECT_FALSE(reaches(id, failed, 304s));
  EXPECT_TRUE(reaches(id, failed, 2s));
}

using Descriptions = Scenario;

TEST_F(Descriptions, OutlastTheirJobsForTheOwnerAndAdministrators) {
  open({{"alpha"}});
  for (const std::size_t bytes : {10, 10'000}) {
    JobSpec spec = job(60, {part("alpha", 1, runs_for(1))}, {.name = "n"});
    spec.parts[0].launch.env["SECRET"] = std::string(bytes, 'x');
    const JobId id = submit(spec);
    ASSERT_TRUE(reaches(id, completed, 5s));
    restart_broker();
    EXPECT_EQ(ask<client::Description>(client::ShowSpec{id}, "alice").job, spec);
    EXPECT_EQ(ask<client::Description>(client::ShowSpec{id}, "admin").job, spec);
    EXPECT_THAT(refusal(client::ShowSpec{id}, "bob"), HasSubstr("belongs to alice"));
    EXPECT_THAT(refusal(client::ShowSpec{.job = id, .own = true}, "admin"), HasSubstr("would run as you"));
  }
}

TEST_F(Descriptions, LargeOnesAreDroppedBeforeTheirJobsAre) {
  open({{"alpha"}}, {}, {.finished_bytes = 150'000});
  JobSpec spec = job(60, {part("alpha", 1, runs_for(1))});
  spec.parts[0].launch.env["LARGE"] = std::string(100'000, 'x');
  const std::array ids{submit(spec), submit(spec)};
  run_for(1min);
  EXPECT_EQ(state(ids[0]), completed);
  EXPECT_THAT(refusal(client::ShowSpec{ids[0]}), HasSubstr("no longer kept"));
  EXPECT_EQ(ask<client::Description>(client::ShowSpec{ids[1]}).job, spec);
}

}  // namespace
}  // namespace tutti::testbed
