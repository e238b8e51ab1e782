// Which jobs are preempted and when, and the races between a preemption and other events.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

const JobSpec low_priority{.priority = 1, .preemptible = true};

class Preemption : public Scenario {
 protected:
  static Policy preempting(Seconds delay = 0s) {
    return {.preemption = broker::PreemptionRules{delay}, .grace = 5s};
  }

  std::ptrdiff_t count(const std::vector<JobId>& ids, JobState wanted) {
    return std::ranges::count_if(ids, [&](JobId id) { return state(id) == wanted; });
  }
};

TEST_F(Preemption, AVictimIsStoppedOnEveryClusterAfterTheDelayAndIsToldWhy) {
  open({{"alpha", 1}, {"beta", 1}}, preempting(10s));
  const JobId victim = start(job(600, {part("alpha"), part("beta")}, low_priority));
  const JobId urgent = submit(job(60, {part("alpha")}), "bob");
  run_for(9s);
  EXPECT_EQ(state(victim), running);
  EXPECT_TRUE(reaches(urgent, running, 3s));
  EXPECT_EQ(state(victim), preempted);
  EXPECT_THAT(view(victim).reason, HasSubstr("job 2 of bob"));
  EXPECT_THAT(booked_jobs(), ElementsAre(urgent));
}

TEST_F(Preemption, NoJobIsPreemptedIfItWouldNotHelp) {
  open({{"alpha", 1}, {"beta", 1}}, preempting());
  const JobId victim = start(job(600, {part("alpha")}, low_priority));
  start(job(600, {part("beta")}, {.priority = 1}));
  const JobId pending_job = submit(job(60, {part("alpha"), part("beta")}), "bob");
  run_for(10s);
  EXPECT_EQ(state(victim), running);
  EXPECT_THAT(show(pending_job).reason, HasSubstr("preemption would not help: cluster beta"));
}

TEST_F(Preemption, TakesTheLowestPriorityThenTheFewestThenTheLeastWork) {
  open({{"alpha", 7}}, preempting());
  const JobId oldest = start(job(600, {part("alpha")}, low_priority));
  run_for(50s);
  const JobId pair = start(job(600, {part("alpha", 2)}, low_priority));
  run_for(50s);
  const JobId newest = start(job(600, {part("alpha")}, low_priority));
  const JobId higher = start(job(600, {part("alpha", 3)}, {.priority = 5, .preemptible = true}));
  start(job(60, {part("alpha", 2)}), "bob");
  EXPECT_EQ(count({oldest, newest, higher}, running), 3);
  EXPECT_EQ(state(pair), preempted);
  start(job(60, {part("alpha")}), "bob");
  EXPECT_EQ(count({oldest, higher}, running), 2);
}

TEST_F(Preemption, OneVictimOnBothClustersSparesTwoOthers) {
  open({{"alpha", 2}, {"beta", 2}}, preempting());
  const JobId spanning = start(job(600, {part("alpha"), part("beta")}, low_priority));
  const std::vector others{start(job(600, {part("alpha")}, low_priority)),
                           start(job(600, {part("beta")}, low_priority))};
  start(job(60, {part("alpha"), part("beta")}), "bob");
  EXPECT_EQ(state(spanning), preempted);
  EXPECT_EQ(count(others, running), 2);
}

TEST_F(Preemption, APartBoundToHostsPreemptsOnlyOnThoseHosts) {
  open({{"alpha", 2}}, preempting());
  const JobId there =
      start(job(600, {on_hosts(part("alpha"), "alpha1")}, {.priority = 5, .preemptible = true}));
  const JobId elsewhere = start(job(600, {part("alpha")}, low_priority));
  start(job(60, {on_hosts(part("alpha"), "alpha1")}), "bob");
  EXPECT_EQ(state(there), preempted);
  EXPECT_EQ(state(elsewhere), running);
}

TEST_F(Preemption, AJobWithAChoiceGoesWhereThePriorityIsLowest) {
  open({{"alpha", 1}, {"beta", 1}}, preempting());
  start(job(600, {part("alpha")}, {.priority = 5, .preemptible = true}));
  start(job(600, {part("beta")}, low_priority));
  EXPECT_THAT(clusters_of(start(job(60, {part("")}), "bob")), ElementsAre("beta"));
}

TEST_F(Preemption, AJobWithAChoiceGoesWhereItHasTheFewestVictims) {
  open({{"alpha", 2}, {"beta", 2}}, preempting());
  const std::vector spared{start(job(600, {part("alpha")}, low_priority)),
                           start(job(600, {part("alpha")}, low_priority))};
  start(job(600, {part("beta")}, low_priority));
  start(job(60, {part("", 2)}), "bob");
  EXPECT_EQ(count(spared, running), 2);
}

TEST_F(Preemption, AJobIsAlsoPreemptedToMakeRoomUnderALimit) {
  Policy policy = preempting();
  policy.banks = {{.name = "a", .users = {"alice"}, .limits = {.nodes = 3}}};
  open({{"alpha"}, {"beta"}}, policy);
  const std::vector ids{start(job(600, {part("alpha", 2)}, low_priority)),
                        start(job(600, {part("alpha")}, low_priority))};
  start(job(60, {part("beta", 2)}));
  EXPECT_THAT((std::vector{state(ids[0]), state(ids[1])}), ElementsAre(preempted, running));
}

TEST_F(Preemption, AGuaranteeIsClaimedOnceTheBanksUseFallsElsewhere) {
  Policy policy = preempting();
  policy.banks = {{"a", {"alice"}}, {.name = "b", .users = {"bob"}, .guarantee = {.nodes = 1}}};
  open({{"alpha", 1}, {"beta", 1}}, policy);
  start(job(600, {part("alpha")}, {.preemptible = true}));
  const JobId elsewhere = start(job(600, {part("beta")}), "bob");
  const JobId pending_job = submit(job(60, {part("alpha")}), "bob");
  EXPECT_FALSE(reaches(pending_job, running, 10s));
  perform(client::Cancel{elsewhere});
  EXPECT_TRUE(reaches(pending_job, running, 3s));
}

TEST_F(Preemption, FreedNodesAreKeptForThePreemptorWhileAnotherVictimStops) {
  open({{"alpha", 2}}, preempting());
  start(job(600, {part("alpha")}, low_priority));
  start(job(600, {part("alpha", 1, ignoring_sigterm(runs_for(until_stopped)))}, low_priority));
  const JobId urgent = submit(job(60, {part("alpha", 2)}), "bob");
  const JobId brief = submit(job(1, {part("alpha")}, {.priority = 31}), "admin");
  run_for(4s);
  EXPECT_EQ(count({urgent, brief}, reserved), 2);
  EXPECT_TRUE(reaches(urgent, running, 3s));
}

TEST_F(Preemption, ABankTakesBackItsGuaranteeAndItsVictimDoesNotRetaliate) {
  Policy policy = preempting();
  policy.banks = {{.name = "a", .users = {"alice"}, .guarantee = {.nodes = 2}},
                  {.name = "b", .users = {"bob"}, .guarantee = {.nodes = 3}}};
  open({{"alpha", 4}}, policy);
  std::vector<JobId> borrowed(4);
  for (JobId& id : borrowed) id = start(job(600, {part("alpha")}, {.preemptible = true, .requeue = true}));
  const JobId owner = start(job(600, {part("alpha", 2)}, low_priority), "bob");

  run_for(20s);
  EXPECT_EQ(state(owner), running);
  EXPECT_EQ(count(borrowed, running), 2);
  EXPECT_EQ(std::ranges::count(borrowed, 2, [&](JobId id) { return view(id).attempt; }), 2);
}

TEST_F(Preemption, NoBankIsPushedBelowItsGuarantee) {
  Policy policy = preempting();
  policy.banks = {{.name = "a", .users = {"alice"}, .guarantee = {.nodes = 3}},
                  {.name = "b", .users = {"bob"}, .guarantee = {.nodes = 2}}};
  open({{"alpha", 4}}, policy);
  std::vector<JobId> borrowed(4);
  for (JobId& id : borrowed) id = start(job(600, {part("alpha")}, {.preemptible = true}));
  submit(job(600, {part("alpha", 2)}), "bob");
  run_for(20s);
  EXPECT_EQ(count(borrowed, running), 4);
}

TEST_F(Preemption, ALoweredLimitPreemptsJobsUntilItIsMet) {
  Policy policy = preempting();
  policy.banks = {{"a", {"alice"}}};
  open({{"alpha", 4}}, policy);
  const std::vector ids{start(job(600, {part("alpha")}, {.priority = 1})),
                        start(job(600, {part("alpha")}, low_priority)),
                        start(job(600, {part("alpha")}, {.preemptible = true}))};
  policy.banks[0].limits.nodes = 2;
  testbed->reload(policy);
  run_for(1s);
  EXPECT_THAT((std::vector{state(ids[0]), state(ids[1]), state(ids[2])}),
              ElementsAre(running, preempted, running));
}

TEST_F(Preemption, AJobThatNeedsAPlaceholderPreemptsNobody) {
  open({{"alpha", 1}, {.name = "east", .kind = SimulatedSite::Kind::placeholder}}, preempting());
  const JobId victim = start(job(600, {part("alpha")}, low_priority));
  submit(job(60, {part("alpha"), part("east")}), "bob");
  run_for(30s);
  EXPECT_EQ(state(victim), running);
}

// These tests begin when the preemptor's hold has been granted, and the answer is stalled on its way to the
// broker. The steps can then be taken in any order. The step `decision` lets the answer through, so that the
// broker decides to preempt.
class Race : public Preemption {
 protected:
  enum RaceStep {
    decision,
    victim_ends,
    victim_cancelled,
    placeholder_times_out,
    preemptor_cancelled,
    broker_crashes
  };

  void stall_before_the_decision() {
    Policy policy = preempting();
    policy.banks = {{.name = "all", .users = {"alice", "bob"}, .limits = {.nodes = 9}}};
    open({{"alpha", 3}, {"beta", 1}, {.name = "east", .kind = SimulatedSite::Kind::placeholder}}, policy);
    agent("east").site->longest_delay = 0s;
    plain = start(job(600, {part("alpha"), part("beta")}, low_priority));
    with_placeholder = start(job(600, {part("alpha"), part("east")}, low_priority));
    bystander = start(job(600, {part("alpha")}, low_priority));
    testbed->on_frame_to_agent = [previous_hook = testbed->on_frame_to_agent, done = false](
                                     AgentHost& host, peer::BrokerFrame& frame) mutable {
      previous_hook(host, frame);
      for (const auto& message : frame.messages) {
        const auto* hold = std::get_if<peer::Hold>(&message);
        if (hold != nullptr && hold->request.kept_from && !std::exchange(done, true))
          host.to_broker.stalled = true;
      }
    };
    preemptor = submit(job(30, {part("alpha", 3, runs_for(1))}), "bob");
    ASSERT_TRUE(agent("alpha").to_broker.stalled);
  }

  void take(RaceStep step) {
    if (step == decision) testbed->unstall(agent("alpha").to_broker);
    if (step == victim_ends) agent("beta").site->end_job(plain, {Ending::exited, 3});
    if (step == victim_cancelled) testbed->request("alice", client::Cancel{plain});
    if (step == placeholder_times_out) agent("east").site->end_job(with_placeholder, {Ending::timed_out});
    if (step == preemptor_cancelled) testbed->request("bob", client::Cancel{preemptor});
    if (step == broker_crashes) {
      testbed->crash_broker();
      testbed->start_broker();
    }
    run_for(1ms);
  }

  JobId plain{};
  JobId with_placeholder{};
  JobId bystander{};
  JobId preemptor{};
};

TEST_F(Race, InEveryOrderEachJobEndsOnceAndEverythingIsReleased) {
  std::array order{decision,      victim_ends, victim_cancelled, placeholder_times_out, preemptor_cancelled,
                   broker_crashes};
  do {
    SCOPED_TRACE(testing::PrintToString(order));
    stall_before_the_decision();
    for (const RaceStep step : order) take(step);
    run_for(4s);
    ASSERT_EQ(state(preemptor), cancelled);
    const auto before = [&](RaceStep one, RaceStep other) {
      return std::ranges::find(order, one) < std::ranges::find(order, other);
    };
    const std::vector victims{plain, with_placeholder, bystander};
    ASSERT_TRUE(order.front() != decision || count(victims, preempted) == 3);
    ASSERT_TRUE(before(decision, preemptor_cancelled) || count(victims, preempted) == 0);
    ASSERT_TRUE((before(decision, victim_ends) && before(decision, victim_cancelled)) ||
                state(plain) != preempted);
    ASSERT_TRUE(before(decision, placeholder_times_out) || state(with_placeholder) == timeout);
    for (const JobId id : {plain, with_placeholder}) {
      ASSERT_EQ(std::ranges::count_if(view(id).history, is_final, &Event::state), 1);
    }
    perform(client::Cancel{bystander});
    run_for(1s);
    ASSERT_THAT(booked_jobs(), IsEmpty());
    ASSERT_EQ(ask<client::PolicyInUse>(client::ShowPolicy{}).banks[0].use.running, Size{});
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Race, ThePreemptorIsPlannedAgainIfAVictimEndsFirst) {
  stall_before_the_decision();
  take(victim_ends);
  take(decision);
  ASSERT_TRUE(reaches(preemptor, completed, 10s));
  EXPECT_EQ(state(plain), failed);
  EXPECT_EQ(count({with_placeholder, bystander}, preempted), 2);
}

}  // namespace
}  // namespace tutti::testbed
