// No kind of job takes the queue from the others.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

constexpr std::int64_t month = 30 * 86'400;

using DeferredJobs = Scenario;

TEST_F(DeferredJobs, HaveAReservationDepthOfTheirOwn) {
  open({{"alpha"}}, {.reservation_depth = 3});
  std::vector<JobId> deferred;
  deferred.reserve(5);
  for (int number = 0; number < 5; ++number)
    deferred.push_back(submit(job(60, {part("alpha")}, {.not_before = at(month)})));
  const JobId first = start(job(100, {part("alpha")}));
  const JobId wide = submit(job(60, {part("alpha", 4)}), "bob");
  EXPECT_EQ(booking(wide).first, booking(first).second);
  EXPECT_EQ(state(deferred[2]), reserved);
  EXPECT_EQ(state(deferred[3]), pending);

  restart_broker();
  EXPECT_EQ(state(wide), reserved);
  EXPECT_EQ(state(deferred[2]), reserved);
}

TEST_F(DeferredJobs, DoNotKeepTodaysFirstJobFromMovingUp) {
  open({{"alpha"}});
  submit(job(60, {part("alpha")}, {.not_before = at(month)}));
  const JobId brief = start(job(100, {part("alpha")}));
  const JobId lengthy = start(job(1000, {part("alpha")}));
  const JobId wide = submit(job(60, {part("alpha", 4)}));
  perform(client::Cancel{lengthy});
  run_for(1s);
  EXPECT_EQ(booking(wide).first, booking(brief).second);
}

TEST_F(DeferredJobs, KeepTheTimeThatTheyAskedForAsItComesNear) {
  open({{"alpha"}, {"beta"}}, {.queue_policy = QueuePolicy::easy});
  start(job(5000, {part("beta", 4)}));
  const JobId waiting = submit(job(60, {part("beta", 4)}));
  const JobId deferred = submit(job(60, {part("alpha")}, {.not_before = at(200)}));
  run_for(190s);
  EXPECT_EQ(booking(deferred), Span(200, 260));
  EXPECT_EQ(state(waiting), reserved);
}

TEST_F(DeferredJobs, JoinTheOthersWhenTheirTimeFindsThemWaiting) {
  open({{"alpha"}}, {.queue_policy = QueuePolicy::easy});
  start(job(5000, {part("alpha", 4)}));
  const JobId ahead = submit(job(60, {part("alpha", 4)}));
  const JobId deferred = submit(job(60, {part("alpha")}, {.not_before = at(200)}));
  EXPECT_EQ(state(deferred), reserved);
  run_for(150s);
  EXPECT_EQ(state(ahead), reserved);
  EXPECT_EQ(state(deferred), pending);
}

using QueueHeads = Scenario;

TEST_F(QueueHeads, AJobBehindTheHeadStartsAtItsNotBeforeOnWhatWasFreedEarlier) {
  open({{"alpha"}});
  start(job(1000, {part("alpha", 2)}));
  const JobId other = start(job(1000, {part("alpha", 2)}));
  submit(job(60, {part("alpha", 4)}));
  const JobId id = submit(job(60, {part("alpha", 2)}, {.not_before = at(30)}));
  perform(client::Cancel{other});
  EXPECT_TRUE(reaches(id, running, 31s));
}

TEST_F(QueueHeads, TheFirstJobOfEachClusterMovesUp) {
  open({{"alpha"}, {"beta"}});
  start(job(5000, {part("alpha", 4)}));
  submit(job(60, {part("alpha", 4)}));
  const JobId brief = start(job(100, {part("beta")}));
  const JobId lengthy = start(job(1000, {part("beta")}));
  const JobId first_on_beta = submit(job(60, {part("beta", 4)}));
  const JobId second_on_beta = submit(job(60, {part("beta", 4)}));
  const Span second_booking = booking(second_on_beta);
  perform(client::Cancel{lengthy});
  run_for(1s);
  EXPECT_EQ(booking(first_on_beta).first, booking(brief).second);
  EXPECT_EQ(booking(second_on_beta), second_booking);
}

TEST_F(QueueHeads, ABankThatMovesAheadTakesOnlyTheReservationsThatItKeeps) {
  open({{"alpha"}}, {.reservation_depth = 3, .banks = {{"a", {"alice"}}, {"b", {"bob"}}}});
  for (const char* user : {"alice", "bob"}) {
    for (int number = 0; number < 30; ++number) submit(job(600, {part("alpha", 4)}), user);
  }
  run_for(120s);
  EXPECT_THAT(booked_jobs(), ElementsAre(JobId{1}, JobId{31}, JobId{32}, JobId{33}));
  for (std::int64_t id = 34; id <= 60; ++id) EXPECT_EQ(show(JobId{id}).history.size(), 1) << id;
}

TEST_F(QueueHeads, AJobThatWaitsForASilentClusterKeepsNoReservationFromAJobAheadOfIt) {
  open({{"alpha"}, {"beta"}}, {.queue_policy = QueuePolicy::easy});
  start(job(900, {part("alpha", 4)}));
  start(job(900, {part("beta", 4)}));
  const JobId behind = submit(job(60, {part("beta", 4)}, {.priority = held_priority}));
  agent("beta").to_broker.stalled = true;
  perform(client::SetPriority{behind, 1});
  EXPECT_TRUE(reaches(submit(job(60, {part("alpha", 4)})), reserved, 1s));
}

class FixedStartPolicy : public Scenario {
 protected:
  static Policy policy_with(broker::FixedStartRules rules) {
    return {.federation_rules = {.fixed_starts = std::move(rules)}};
  }
  static JobSpec fixed_at(std::int64_t start, std::int64_t seconds = 60, std::int64_t nodes = 1) {
    return job(seconds, {part("alpha", nodes)}, {.start = at(start)});
  }
};

TEST_F(FixedStartPolicy, SaysWhoMayFixAStart) {
  open({{"alpha"}}, policy_with({.allowed_users = {{"bob"}}}));
  EXPECT_THAT(refusal(fixed_at(100)), HasSubstr("does not let the user alice fix a start"));
  EXPECT_EQ(state(submit(fixed_at(100), "bob")), reserved);
  const JobId later = submit(job(60, {part("alpha")}, {.not_before = at(100)}));
  EXPECT_THAT(refusal(client::Update{.job = later, .start = at(100)}), HasSubstr("fix a start"));
}

TEST_F(FixedStartPolicy, SaysHowFarAhead) {
  open({{"alpha"}});
  const JobId far = submit(fixed_at(1000));
  testbed->reload(policy_with({.lead_time = 600s}));
  EXPECT_THAT(refusal(fixed_at(700)), HasSubstr("at most 10m ahead"));
  EXPECT_EQ(state(far), pending);
  EXPECT_TRUE(reaches(far, reserved, 401s));
}

TEST_F(FixedStartPolicy, SaysForHowMuch) {
  open({{"alpha"}}, policy_with({.node_hours_per_user = 5}));
  const JobId large = submit(fixed_at(10'000, 3600, 4));
  const JobId small = submit(fixed_at(20'000, 3600));
  EXPECT_THAT(refusal(fixed_at(30'000)), HasSubstr("node-hours-per-user = 5"));
  EXPECT_THAT(refusal(client::Update{.job = small, .duration = 2h}), HasSubstr("node-hours-per-user = 5"));
  EXPECT_EQ(state(submit(fixed_at(30'000), "bob")), reserved);

  testbed->reload(policy_with({.node_hours_per_user = 4}));
  run_for(1s);
  EXPECT_EQ(state(large), reserved);
  EXPECT_THAT(view(small).reason, HasSubstr("node-hours-per-user = 4"));
  perform(client::Cancel{large});
  EXPECT_TRUE(reaches(small, reserved, 1s));
}

class YieldingFixedStart : public Scenario {
 protected:
  // Returns when a job that is too long to end before a fixed start gets to start.
  std::int64_t start_of(JobSpec rest, const std::string& user, bool preemptible = true) {
    fixed = submit(job(1, {part("alpha", 4)}, {.start = at(100), .preemptible = preemptible}));
    const JobId id = submit(job(1000, {part("alpha", 4)}, std::move(rest)), user);
    run_for(1s);
    return booking(id).first;
  }

  const Policy preempting{.preemption = broker::PreemptionRules{}};
  JobId fixed{};
};

TEST_F(YieldingFixedStart, GivesWayToAHigherPriorityAndThenFails) {
  open({{"alpha"}}, preempting);
  EXPECT_LE(start_of({.priority = 31}, "admin"), 1);
  EXPECT_TRUE(reaches(fixed, failed, 103s));
  EXPECT_EQ(view(fixed).reason_code, ReasonCode::start_missed);
}

TEST_F(YieldingFixedStart, GivesWayToAGuarantee) {
  Policy policy = preempting;
  policy.banks = {{"a", {"alice"}}, {"b", {"bob"}, 1, {.nodes = 4}}};
  open({{"alpha"}}, policy);
  EXPECT_LE(start_of({}, "bob"), 1);
}

TEST_F(YieldingFixedStart, KeepsItsPlaceFromAJobThatCouldNotPreemptIt) {
  open({{"alpha"}}, preempting);
  EXPECT_EQ(start_of({}, "bob"), 101);
  open({{"alpha"}}, preempting);
  EXPECT_EQ(start_of({.priority = 31}, "admin", false), 101);
  open({{"alpha"}});
  EXPECT_EQ(start_of({.priority = 31}, "admin"), 101);
}

class NodeLimit : public Scenario {
 protected:
  static PartSpec cores(std::int64_t count) {
    PartSpec shared = part("alpha");
    shared.request = shared_cores(count);
    return shared;
  }

  // Leaves two cores free on each of four nodes.
  void fragment() {
    for (int node = 0; node < 4; ++node)
      start(job(600, {on_hosts(cores(2), "alpha" + std::to_string(node))}), "bob");
  }
};

TEST_F(NodeLimit, ThatAReloadAddsHoldsForCoresThatAreBooked) {
  const auto with_bank_limit = [](std::int64_t nodes) {
    return Policy{.banks = {{.name = "a", .users = {"alice"}, .limits = {.nodes = nodes}},
                            {.name = "b", .users = {"bob"}}}};
  };
  Policy with_job_size = with_bank_limit(4);
  with_job_size.federation_rules.max_size.nodes = 2;
  for (const Policy& strict : {with_job_size, with_bank_limit(2)}) {
    open({{"alpha"}});
    fragment();
    const JobId id = submit(job(60, {cores(8)}, {.not_before = at(50)}));
    testbed->reload(with_bank_limit(4));
    run_for(1s);
    EXPECT_EQ(view(id).parts.at(0).size.nodes, 4);
    testbed->reload(strict);
    run_for(1s);
    EXPECT_EQ(view(id).parts.at(0).size.nodes, 2);
  }
}

TEST_F(NodeLimit, ThatAReloadAddsHoldsForSeveralJobsTogether) {
  open({{"alpha"}});
  fragment();
  const JobId first = submit(job(60, {cores(4)}, {.not_before = at(50)}));
  const JobId second = submit(job(60, {cores(4)}, {.not_before = at(50)}));
  ASSERT_EQ(booking(second), booking(first));
  testbed->reload({.banks = {{.name = "a", .users = {"alice"}, .limits = {.nodes = 3}}, {"b", {"bob"}}}});
  run_for(1s);
  EXPECT_EQ(booking(first).first, 50);
  EXPECT_GE(booking(second).first, 600);
}

TEST_F(NodeLimit, HoldsForCoresOnAFragmentedCluster) {
  open({{"alpha"}}, {.federation_rules = {.max_size = {.nodes = 2}}});
  fragment();
  const JobId id = submit(job(600, {cores(8)}));
  EXPECT_EQ(state(id), reserved);
  EXPECT_EQ(view(id).parts.at(0).size.nodes, 2);

  perform(client::Cancel{id});
  testbed->reload({.federation_rules = {.max_size = {.nodes = 4}}});
  EXPECT_EQ(view(start(job(600, {cores(8)}))).parts.at(0).size.nodes, 4);
}

}  // namespace
}  // namespace tutti::testbed
