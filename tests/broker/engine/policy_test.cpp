// The order of the queue, backfill, and the limits of queues, sites and banks.
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

PartSpec cores_on(const std::string& cluster, std::int64_t cores) {
  PartSpec shared = part(cluster);
  shared.request = shared_cores(cores);
  return shared;
}

// The job `first` uses one of alpha's two nodes until 100, and the job `wide`, which needs both, waits for
// it.
class Backfill : public Scenario, public testing::WithParamInterface<QueuePolicy> {
 protected:
  void SetUp() override {
    open({{"alpha", 2}, {"beta", 2}}, {.queue_policy = GetParam()});
    first = start(job(100, {part("alpha")}));
    wide = submit(job(100, {part("alpha", 2), part("beta", 2)}));
  }

  JobId first{};
  JobId wide{};
};

TEST_P(Backfill, NeverDelaysTheFirstJob) {
  const JobId too_long = submit(job(200, {part("alpha")}));
  const JobId brief = submit(job(30, {part("alpha")}));
  run_for(2s);
  EXPECT_EQ(state(brief), GetParam() == QueuePolicy::fcfs ? pending : running);
  EXPECT_EQ(state(too_long), GetParam() <= QueuePolicy::easy ? pending : reserved);
  EXPECT_TRUE(reaches(wide, running, 100s));
  EXPECT_LE(booking(wide).first, 101);
}

TEST_P(Backfill, LoweringAJobsPriorityStartsTheJobsThatItBlocked) {
  const JobId blocked = submit(job(200, {part("alpha")}));
  perform(client::SetPriority{wide, 1}, "alice");
  EXPECT_TRUE(reaches(blocked, running, 1100ms));
}

TEST_P(Backfill, AnEarlyEndLetsTheFirstJobMoveUp) {
  perform(client::Cancel{first});
  EXPECT_TRUE(reaches(wide, running, 1100ms));
}

TEST_P(Backfill, HeldUnplaceableAndEarlyJobsBlockNobody) {
  perform(client::SetPriority{wide, held_priority});
  perform(client::Drain{"beta", "beta0"});
  for (int number = 0; number < 70; ++number) submit(job(10, {on_hosts(part("beta"), "beta0")}));
  submit(job(10, {part("beta")}, {.not_before = at(5000)}));
  start(job(200, {part("alpha"), part("beta")}));
  EXPECT_EQ(show(wide).reason_code, ReasonCode::held);
}

TEST_P(Backfill, ShowNamesTheClusterAndTheJobInTheWay) {
  const JobView seen = show(wide);
  EXPECT_THAT(seen.reason, AllOf(HasSubstr("cluster alpha"), HasSubstr("job 1")));
  ASSERT_EQ(seen.blockers.size(), 1);
  EXPECT_EQ(seen.blockers[0].until, at(100));
}

INSTANTIATE_TEST_SUITE_P(EveryPolicy, Backfill,
                         testing::Values(QueuePolicy::fcfs, QueuePolicy::easy, QueuePolicy::hybrid,
                                         QueuePolicy::conservative));

class Queue : public Scenario {};

TEST_F(Queue, OnlyTheFirstFewAreReservedAndFixedStartsDoNotCount) {
  open({{"alpha", 1}}, {.reservation_depth = 2});
  occupy("alpha", 1, {1, 100});
  const std::vector ids{submit(job(10, {part("alpha")})), submit(job(10, {part("alpha")})),
                        submit(job(10, {part("alpha")}))};
  EXPECT_EQ(state(ids[1]), reserved);
  EXPECT_EQ(state(ids[2]), pending);
  const JobId urgent = submit(job(10, {part("alpha")}, {.priority = 20}), "admin");
  EXPECT_EQ(booking(urgent), Span(100, 110));
  EXPECT_EQ(state(ids[0]), reserved);
  EXPECT_EQ(state(ids[1]), pending);
}

TEST_F(Queue, AJobThatLosesItsBookingWhileItSeeksASoonerOneIsBookedAgain) {
  open({{"alpha"}, {"beta"}});
  occupy("alpha", 4, {1, 50});
  const JobId other = occupy("beta", 1, {200, 300});
  const JobId id = submit(job(10, {part("alpha"), part("beta")}));
  agent("alpha").to_broker.delay = 100ms;
  perform(client::Cancel{other});
  agent("beta").site->lose({id, Attempt{1}});
  run_for(2s);
  EXPECT_EQ(booking(id), Span(50, 60));
}

TEST_F(Queue, AClusterThatAnswersOneHoldLateIsStillChosen) {
  open({{"alpha"}, {"beta"}});
  occupy("alpha", 4, {100, 200});
  const auto audit = testbed->on_frame_to_agent;
  testbed->on_frame_to_agent = [&audit](AgentHost& host, peer::BrokerFrame& frame) {
    audit(host, frame);
    for (const auto& message : frame.messages)
      host.to_broker.stalled |= std::holds_alternative<peer::Hold>(message);
  };
  submit(job(10, {part("beta")}, {.not_before = at(500)}));
  run_for(1600ms);
  testbed->on_frame_to_agent = audit;
  testbed->unstall(agent("beta").to_broker);
  run_for(1s);
  EXPECT_EQ(booking(submit(job(10, {part("", 4)}, {.not_before = at(100)}))), Span(100, 110));
}

TEST_F(Queue, ABurstOfJobsIsBookedInOrderWithFewWrites) {
  constexpr std::int64_t jobs = 200;
  open({{"alpha"}, {"beta"}}, {.queue_policy = QueuePolicy::conservative});
  for (auto& [name, host] : testbed->agents) host.to_broker.delay = host.to_agent.delay = 1ms;
  std::int64_t writes = 0;
  testbed->on_broker_writes = [&writes,
                               audit = testbed->on_broker_writes](const std::vector<Record>& records) {
    ++writes;
    audit(records);
  };
  for (std::int64_t number = 0; number < jobs; ++number)
    testbed->request("alice",
                     client::Submit{job(10, {part("alpha", 4), part("beta")}, {.not_before = at(100)})});
  run_for(2s);

  for (std::int64_t number = 0; number < jobs; ++number)
    EXPECT_EQ(booking(JobId{number + 1}), Span(100 + 10 * number, 110 + 10 * number));
  EXPECT_LT(writes, jobs / 10);
}

TEST_F(Queue, ADependencyWaitsForItsJobAndFailsWithIt) {
  open({{"alpha"}});
  const JobId fails = submit(job(10, {part("alpha", 1, runs_for(3, 1))}));
  const JobId if_ok =
      submit(job(10, {part("alpha")}, {.dependencies = {{Dependency::Kind::afterok, fails}}}));
  const JobId anyway =
      submit(job(10, {part("alpha")}, {.dependencies = {{Dependency::Kind::afterany, fails}}}));
  EXPECT_EQ(show(anyway).reason_code, ReasonCode::dependency);
  EXPECT_TRUE(reaches(anyway, running, 5s));
  EXPECT_EQ(state(if_ok), failed);
}

TEST_F(Queue, NoLimitIsBypassedByNamingAnotherUnit) {
  Policy policy{.default_queue = "narrow"};
  policy.queues["narrow"] = {.max_duration = 1h, .max_size = {.nodes = 2}};
  policy.queues["thin"] = {.default_duration = 10s, .max_size = {.cores = 10}};
  open({{"alpha", 8, 4}, {"beta", 8, 16}}, policy);
  EXPECT_THAT(refusal(job(60, {cores_on("alpha", 9)})), HasSubstr("nnodes"));
  EXPECT_THAT(refusal(job(60, {part("alpha", 2), part("beta")})), HasSubstr("nnodes"));
  EXPECT_THAT(refusal(job(60, {part("beta")}, {.queue = "thin"})), HasSubstr("ncores"));
  EXPECT_THAT(refusal(job(3601, {part("alpha")})), HasSubstr("duration"));
  JobSpec no_duration = job(1, {part("")});
  no_duration.duration.reset();
  EXPECT_THAT(refusal(no_duration), HasSubstr("duration"));
  no_duration.queue = "thin";
  EXPECT_THAT(clusters_of(start(no_duration)), ElementsAre("alpha"));
}

TEST_F(Queue, WhereNodesDifferAJobIsKeptToThoseWithinItsLimit) {
  ClusterSpec mixed = uniform_cluster("n", 2, 16);
  mixed.nodes[1].cores = "0-3";
  open({{.name = "alpha", .spec = mixed}}, {.federation_rules = {.max_size = {.cores = 10}}});
  EXPECT_EQ(view(start(job(60, {part("alpha")}))).parts[0].hosts, "n1");
  EXPECT_THAT(refusal(job(60, {on_hosts(part("alpha"), "n0")})), HasSubstr("ncores"));
}

TEST_F(Queue, ASiteCapsNodesDurationAndLeadTime) {
  open({{.name = "alpha", .nodes = 8, .limits = {3, 100s, 500s}}});
  EXPECT_THAT(refusal(job(60, {part("alpha", 4)})), HasSubstr("limit on nodes"));
  EXPECT_THAT(refusal(job(101, {part("alpha")})), HasSubstr("limit on duration"));
  EXPECT_THAT(refusal(job(60, {part("alpha")}, {.start = at(600)})), HasSubstr("lead-time"));
  start(job(100, {part("alpha", 2)}));
  EXPECT_EQ(booking(submit(job(10, {part("alpha", 2)}))).first, 100);
  const JobId distant = submit(job(10, {part("alpha")}, {.not_before = at(600)}));
  EXPECT_EQ(state(distant), pending);
  EXPECT_TRUE(reaches(distant, reserved, 101s));
}

TEST_F(Queue, AJobThatASitesNodeLimitPushesPastItsLeadTimeIsBookedOnceItIsWithinIt) {
  open({{.name = "alpha", .nodes = 5, .limits = {.nodes = 4, .lead_time = 20s}}});
  perform(client::Drain{"alpha", "alpha0", at(0), at(5)});
  start(job(30, {part("alpha", 3)}));
  const JobId id = submit(job(10, {part("alpha", 2)}));
  EXPECT_EQ(view(id).reason_code, ReasonCode::site_limit);
  EXPECT_TRUE(reaches(id, reserved, 15s)) << view(id).reason;
}

TEST_F(Queue, AStaggeredJobIsBackfilledOnceItsLaterStageHasSlidPastABooking) {
  open({{"alpha"}, {"beta"}, {"gamma"}}, {.queue_policy = QueuePolicy::easy});
  occupy("beta", 4, {15, 30});
  occupy("gamma", 4, {1, 500});
  submit(job(10, {part("gamma")}));
  PartSpec later = part("beta");
  later.offset = 20s;
  const JobId id = submit(job(25, {part("alpha"), later}));
  ASSERT_TRUE(reaches(id, running, 20s)) << view(id).reason;
  EXPECT_EQ(booking(id), Span(10, 35));
}

class Banks : public Scenario {
 protected:
  static Policy geology(Limits limits, Limits user_limits = {}) {
    return {
        .banks = {
            {.name = "geology", .users = {"alice", "bob"}, .limits = limits, .user_limits = user_limits}}};
  }
};

TEST_F(Banks, AJobOverALimitBlocksNoJobThatFitsAndStartsOnceThereIsRoom) {
  open({{"alpha", 8}, {"beta", 8}}, geology({.nodes = 4}));
  const JobId first = start(job(100, {part("alpha", 2), part("beta")}));
  const JobId over = submit(job(100, {cores_on("beta", 8)}), "bob");
  start(job(20, {part("alpha")}), "bob");
  restart_broker();
  EXPECT_EQ(booking(over).first, 100);
  EXPECT_THAT(show(over).reason, HasSubstr("geology"));
  perform(client::Cancel{first});
  EXPECT_TRUE(reaches(over, running, 1100ms));
  EXPECT_THAT(refusal(job(60, {part("alpha", 5)})), HasSubstr("geology"));
}

TEST_F(Banks, APartThatEndsEarlyFreesItsShareOfALimit) {
  open({{"alpha", 8}, {"beta", 8}}, geology({.nodes = 4}));
  start(job(100, {part("alpha", 3), part("alpha", 1, runs_for(10))}));
  EXPECT_TRUE(reaches(submit(job(100, {part("beta")})), running, 15s));
}

TEST_F(Banks, AJobThatArrivesWhileAnotherIsMovingIsPlannedAgain) {
  Policy policy = geology({.nodes = 3});
  policy.queue_policy = QueuePolicy::easy;
  open({{"alpha"}, {"beta"}}, policy);
  const JobId moving = submit(job(50, {part("alpha", 2)}, {.not_before = at(20)}));
  agent("alpha").to_broker.delay = 300ms;
  perform(client::Update{.job = moving, .duration = 60s});
  run_for(450ms);
  const JobId id = submit(job(100, {part("beta")}));
  EXPECT_EQ(view(id).reason_code, ReasonCode::bank_limit);
  EXPECT_TRUE(reaches(id, running, 3s));
}

TEST_F(Banks, WhereNodesDifferAJobIsChargedForThoseThatItGot) {
  ClusterSpec mixed = uniform_cluster("n", 3, 4);
  mixed.nodes[2].cores = "0-15";
  open({{.name = "alpha", .spec = mixed}}, geology({.cores = 20}));
  start(job(600, {part("alpha")}));
  start(job(600, {part("alpha")}));
}

TEST_F(Banks, OneFreeSlotReleasesOneJobInOrder) {
  Policy policy = geology({}, {.running_jobs = 1});
  policy.queue_policy = QueuePolicy::easy;
  open({{"alpha"}, {"beta"}}, policy);
  const JobId first = start(job(100, {part("alpha")}));
  const std::vector ids{submit(job(100, {part("beta")})), submit(job(100, {part("alpha")})),
                        submit(job(100, {part("beta")}))};
  start(job(100, {part("alpha")}), "bob");
  perform(client::Cancel{first});
  run_for(3s);
  EXPECT_THAT((std::vector{state(ids[0]), state(ids[1]), state(ids[2])}),
              ElementsAre(running, reserved, pending));
}

TEST_F(Banks, AHigherPriorityDisplacesAReservationUnderTheSameLimit) {
  open({{"alpha"}, {"beta"}}, geology({.running_jobs = 1}));
  start(job(100, {part("alpha")}));
  const JobId low = submit(job(50, {part("alpha")}, {.priority = 1}));
  EXPECT_EQ(booking(submit(job(50, {part("beta")}))), Span(100, 150));
  EXPECT_EQ(booking(low), Span(150, 200));
}

TEST_F(Banks, AReloadWithdrawsWhatNoLongerFitsAndReleasesWhatNowDoes) {
  open({{"alpha"}}, geology({.nodes = 3}));
  const JobId id = submit(job(50, {part("alpha", 3)}, {.not_before = at(10)}));
  testbed->reload(geology({.nodes = 2}));
  run_for(20s);
  EXPECT_EQ(show(id).reason_code, ReasonCode::bank_limit);
  testbed->reload(geology({}));
  EXPECT_TRUE(reaches(id, running, 1100ms));
}

TEST_F(Banks, TheBankThatHasUsedLessOfItsShareGoesFirstAndUsageIsKept) {
  open({{"alpha", 2}}, {.banks = {{"a", {"alice"}}, {"b", {"bob"}}, {"c", {"admin"}}}});
  ASSERT_TRUE(reaches(submit(job(60, {part("alpha", 2, runs_for(30))})), completed, 40s));
  run_for(0ms);
  restart_broker();
  const JobId blocker = start(job(600, {part("alpha", 2)}), "admin");
  const JobId heavy = submit(job(60, {part("alpha", 2)}), "alice");
  const JobId light = submit(job(60, {part("alpha", 2)}), "bob");
  perform(client::Cancel{blocker});
  EXPECT_TRUE(reaches(light, running, 2s));
  EXPECT_EQ(state(heavy), reserved);
  EXPECT_EQ(ask<client::Usage>(client::ShowUsage{}).usage.at(0).seconds, (Size{62, 248, 0}));
}

}  // namespace
}  // namespace tutti::testbed
