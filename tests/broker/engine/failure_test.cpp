// What the engine does when daemons crash, clusters are lost, nodes are drained or a store is restored, and
// how it runs jobs that need placeholders.
#include <algorithm>
#include <utility>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

class Failure : public Scenario {
  void SetUp() override { open({{"alpha"}, {"beta"}, {"gamma"}}); }
};

TEST_F(Failure, AFrozenClusterDelaysOthersByASecondAtMost) {
  agent("gamma").to_agent.stalled = agent("gamma").to_broker.stalled = true;
  for (int number = 0; number < 20; ++number)
    testbed->request("alice", client::Submit{job(5, {part("beta"), part("gamma")})});
  const JobId other = submit(job(5, {part("alpha"), part("beta")}));
  EXPECT_TRUE(reaches(other, running, 1100ms));
  testbed->unstall(agent("gamma").to_agent);
  testbed->unstall(agent("gamma").to_broker);
  EXPECT_TRUE(reaches(JobId{1}, running, 3s));
}

TEST_F(Failure, AMissedBarrierIsPlannedAgainUnlessTheStartIsFixed) {
  const JobId movable = submit(job(60, {part("alpha"), part("beta")}, {.not_before = at(5)}));
  const JobId fixed = submit(job(60, {part("alpha"), part("beta")}, {.start = at(5)}));
  testbed->crash_agent(agent("beta"));
  run_for(20s);
  EXPECT_EQ(state(fixed), failed);
  EXPECT_THAT(show(movable).reason, HasSubstr("beta"));
  EXPECT_THAT(agent("alpha").site->bookings(), IsEmpty());
  testbed->start_agent(agent("beta"));
  EXPECT_TRUE(reaches(movable, running, 3s));
  EXPECT_EQ(view(movable).attempt, 1);
}

TEST_F(Failure, ALostClusterFailsItsJobsOrRequeuesThemOnceTheyCannotBeRunning) {
  const JobId fails = start(job(200, {part("alpha"), part("beta")}));
  const JobId requeued = start(job(200, {part("alpha"), part("beta")}, {.requeue = true}));
  testbed->crash_agent(agent("beta"));
  run_for(58s);
  EXPECT_EQ(state(fails), running);
  EXPECT_TRUE(reaches(fails, failed, 3s));
  EXPECT_EQ(view(fails).reason_code, ReasonCode::cluster_lost);
  run_for(100s);
  EXPECT_EQ(view(requeued).attempt, 1);
  testbed->start_agent(agent("beta"));
  run_for(3s);
  EXPECT_EQ(state(requeued), running);
  EXPECT_EQ(shepherd("beta", requeued).start_signal.variables.at("TUTTI_ATTEMPT"), "2");
}

TEST_F(Failure, ACancelReachesAClusterThatWasAwayEvenAcrossARestart) {
  const JobId id = start(job(500, {part("alpha"), part("beta")}));
  testbed->crash_agent(agent("beta"));
  perform(client::Cancel{id});
  EXPECT_TRUE(reaches(id, cancelled, 6s));
  run_for(0ms);
  restart_broker();
  EXPECT_TRUE(shepherd("beta", id).is_running());
  testbed->start_agent(agent("beta"));
  run_for(1s);
  EXPECT_THAT(agent("beta").site->bookings(), IsEmpty());
}

TEST_F(Failure, AnAgentWithAWrongClockGetsNoBookingsAndItsSkewIsShown) {
  testbed->crash_agent(agent("beta"));
  agent("beta").site->skew = 90s;
  testbed->start_agent(agent("beta"));
  run_for(1s);
  const JobId id = submit(job(5, {part("beta")}));
  run_for(10s);
  EXPECT_EQ(state(id), pending);
  EXPECT_THAT(testbed->engine->clusters().at(1).reason, HasSubstr("1m30s ahead"));
}

TEST_F(Failure, ABookingMovesOffADrainedNodeAndKeepsItsTimeIfItCan) {
  const JobId narrow = submit(job(50, {part("alpha"), part("beta")}, {.not_before = at(100)}));
  const JobId wide = submit(job(50, {part("alpha", 4)}, {.not_before = at(200)}));
  const client::Drain drain{"alpha", view(narrow).parts[0].hosts, {}, at(300), "new memory", true};
  EXPECT_THAT(ask<client::Done>(drain).affected, ElementsAre(narrow, wide));
  EXPECT_EQ(booking(wide), Span(200, 250));

  perform(client::Drain{drain.cluster, drain.hosts, {}, drain.end, drain.reason});
  EXPECT_EQ(booking(narrow), Span(100, 150));
  EXPECT_NE(view(narrow).parts[0].hosts, drain.hosts);
  EXPECT_EQ(booking(wide), Span(300, 350));
  EXPECT_THAT(show(wide).reason, HasSubstr("new memory"));
}

TEST_F(Failure, AJobWaitsForADrainedNodeUntilItIsResumed) {
  perform(client::Drain{"alpha", "alpha[0-1]"});
  const JobId id = submit(job(50, {on_hosts(part("alpha"), "alpha0")}));
  testbed->crash_agent(agent("alpha"));
  testbed->start_agent(agent("alpha"));
  run_for(3s);
  EXPECT_EQ(show(id).reason_code, ReasonCode::drained);
  perform(client::Resume{"alpha", "alpha0"});
  EXPECT_TRUE(reaches(id, running, 2s));
}

TEST_F(Failure, AUserWhomASiteNoLongerMapsLosesTheirBookings) {
  const JobId id = submit(job(50, {part("alpha")}, {.not_before = at(10)}), "bob");
  testbed->crash_agent(agent("alpha"));
  agent("alpha").settings.accounts.erase("bob");
  testbed->start_agent(agent("alpha"));
  run_for(20s);
  EXPECT_EQ(show(id).reason_code, ReasonCode::user_refused);
  EXPECT_THAT(agent("alpha").site->bookings(), IsEmpty());
}

TEST_F(Failure, QueriesWaitForClustersThatAreRejoining) {
  testbed->crash_broker();
  testbed->start_broker();
  EXPECT_EQ(ask<client::Refusal>(client::ListBookings{}).kind, client::RefusalKind::busy);
  run_for(2s);
  testbed->crash_agent(agent("alpha"));
  testbed->clock.after(200ms, [&] { testbed->start_agent(agent("alpha")); });
  EXPECT_THAT(windows(job(5, {part("alpha")}, {.not_before = at(50)})), ElementsAre(Span(50, -1)));
}

// The parameter says whether the old store is a backup, which has a marker, or a plain copy, which has none.
class Restore : public Scenario, public testing::WithParamInterface<bool> {};

TEST_P(Restore, HoldsEveryJobUntilRecoverAndRunsNothingTwice) {
  open({{"alpha"}, {"beta"}});
  const JobId ran = submit(job(5, {part("alpha", 1, runs_for(1))}, {.not_before = at(5)}));
  const JobId runs = submit(job(500, {part("alpha"), part("beta")}, {.not_before = at(5)}));
  const JobId later = submit(job(5, {part("alpha", 1, runs_for(1))}, {.not_before = at(30)}));
  auto backup = testbed->broker.disk;
  if (const Record marker = broker::backup_marker(); GetParam())
    backup[{marker.kind, marker.key}] = marker.body;
  const JobId unknown = submit(job(5, {part("beta")}, {.not_before = at(900)}));
  run_for(10s);

  testbed->on_broker_writes = {};
  testbed->on_start = {};
  testbed->crash_broker();
  testbed->broker.disk = backup;
  testbed->start_broker();
  run_for(40s);
  EXPECT_EQ(view(later).reason_code, ReasonCode::recovering);
  EXPECT_TRUE(shepherd("beta", runs).is_running());

  EXPECT_THAT(ask<client::Done>(client::Recover{}).affected, testing::Contains(unknown));
  EXPECT_TRUE(reaches(later, completed, 10s));
  EXPECT_EQ(state(ran), failed);
  EXPECT_EQ(state(runs), running);
  EXPECT_THAT(booked_jobs(), ElementsAre(runs, runs));
  EXPECT_GT(submit(job(5, {part("beta")})), unknown);
}

INSTANTIATE_TEST_SUITE_P(FromABackupOrAPlainCopy, Restore, testing::Bool());

TEST_F(Failure, ASecondBrokerLeavesTheFirstOnesBookingsAlone) {
  const JobId id = start(job(500, {part("alpha")}));
  testbed->on_broker_writes = {};
  testbed->crash_broker();
  const auto first_store = std::exchange(testbed->broker.disk, {});
  testbed->start_broker();
  run_for(5s);
  EXPECT_THAT(testbed->engine->clusters().at(0).reason, HasSubstr("another broker"));
  testbed->broker.disk = first_store;
  restart_broker();
  EXPECT_TRUE(testbed->engine->clusters().at(0).up);
  EXPECT_TRUE(shepherd("alpha", id).is_running());
}

class Placeholders : public Scenario {
  void SetUp() override {
    open({{.name = "east", .kind = SimulatedSite::Kind::placeholder},
          {.name = "west", .kind = SimulatedSite::Kind::placeholder},
          {"local"}});
  }
};

TEST_F(Placeholders, TheRestOfAMixedJobIsHeldOnlyOnceTheyAreReady) {
  agent("east").site->longest_delay = 600s;
  const JobId id = submit(job(60, {part("east"), part("local")}));
  run_for(1s);
  EXPECT_THAT(agent("local").site->bookings(), IsEmpty());
  EXPECT_EQ(view(id).parts[0].guarantee, Guarantee::estimated);
  ASSERT_TRUE(reaches(id, running, 610s));
  EXPECT_EQ(shepherd("east", id).began, shepherd("local", id).began);
}

TEST_F(Placeholders, OneJobAtATimeGathersThemAndReleasesThemWhenTheyIdle) {
  agent("east").site->longest_delay = 0s;
  agent("west").site->queue_stands_until = at(40);
  const JobId first = submit(job(60, {part("east"), part("west")}));
  const JobId second = submit(job(5, {part("east")}));
  run_for(11s);
  EXPECT_THAT(show(second).reason, HasSubstr("job 1 is gathering"));
  EXPECT_TRUE(reaches(second, running, 3s));
  EXPECT_TRUE(reaches(first, running, 100s));
}

TEST_F(Placeholders, CannotPromiseAFixedStart) {
  EXPECT_THAT(refusal(job(60, {part("east")}, {.start = at(100)})), HasSubstr("placeholders"));
}

}  // namespace
}  // namespace tutti::testbed
