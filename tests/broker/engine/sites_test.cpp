// The engine with batch systems as centres really run them: whole nodes, epilogs, limits, and jobs that are
// never started.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

// A part may run for a minute on at most three nodes. In the QOS `long` it may run for an hour, and in the
// QOS `wide` it must have at least two nodes.
struct StrictRules final : agent::SiteRules {
  explicit StrictRules(bool is_closed = false) : closed(is_closed) {}

  [[nodiscard]] agent::RuleVerdict check_part(const std::string& /*account*/, const Demand& demand,
                                              Size size) const override {
    agent::RuleVerdict verdict;
    verdict.limit_time(demand.billing->qos == "long" ? 3600s : 60s, "its QOS");
    if (size.nodes > 3) verdict.refuse("needs too many nodes");
    if (size.nodes < 2 && demand.billing->qos == "wide") verdict.refuse("needs too few nodes", true);
    if (closed) verdict.closed = "the partition is drained";
    return verdict;
  }

  bool closed;
};

class BatchSites : public Scenario {
 protected:
  void open_site(std::int64_t nodes, Seconds epilog = 0s, Policy policy = {}) {
    open({{.name = "east", .nodes = nodes, .kind = SimulatedSite::Kind::batch, .traits = {true, epilog}},
          {"alpha"}},
         std::move(policy));
    east().site->longest_delay = 100ms;
  }

  AgentHost& east() { return agent("east"); }

  void report_east_view() {
    testbed->report_site_view(east());
    run_for(1s);
  }

  void set_site_rules(std::shared_ptr<const agent::SiteRules> rules) {
    east().view.rules = std::move(rules);
    report_east_view();
  }

  static PartSpec charged(PartSpec part, Billing billing) {
    part.launch.account = std::move(billing.account);
    part.launch.qos = std::move(billing.qos);
    return part;
  }

  std::int64_t events_with(JobId id, const std::string& text) {
    return std::ranges::count_if(
        show(id).history, [&](const Event& event) { return event.text.find(text) != std::string::npos; });
  }

  std::int64_t node_seconds_on(const std::string& cluster) {
    const auto usage = ask<client::Usage>(client::ShowUsage{}).usage;
    const auto found = std::ranges::find(usage, cluster, &UsageView::cluster);
    return found == usage.end() ? 0 : found->seconds.nodes;
  }
};

TEST_F(BatchSites, JobsOfOneCoreTakeWholeNodesAndMoveUpAsOthersEnd) {
  open_site(2);
  PartSpec small = part("east", 1, runs_for(1));
  small.request = shared_cores(1);
  std::vector<JobId> jobs(8);
  for (JobId& id : jobs) id = submit(job(3600, {small}));
  for (const JobId id : jobs) EXPECT_TRUE(reaches(id, completed, 10s));
}

TEST_F(BatchSites, AJobMovesUpOnlyAsFarAsTheEpilogOfTheOneBeforeAllows) {
  open_site(1, 20s);
  const JobId first = submit(job(600, {part("east", 1, runs_for(5))}));
  const JobId second = submit(job(600, {part("east", 1, runs_for(5))}));
  ASSERT_TRUE(reaches(first, completed, 20s));
  const std::int64_t ended = since_epoch(this_second(testbed->clock.now()));
  ASSERT_TRUE(reaches(second, completed, 60s));
  EXPECT_GE(booking(second).first, ended + 20);
  EXPECT_EQ(events_with(second, "planned again"), 0);
}

TEST_F(BatchSites, AJobThatHasItsNodesIsNotDisplacedIntoAnEpilog) {
  open_site(1, 20s);
  JobSpec later = job(60, {part("east", 1, runs_for(1))});
  later.not_before = at(100);
  const JobId first = submit(later);
  ASSERT_TRUE(reaches(first, reserved, 5s));
  run_for(at(100) - east().settings.lead - this_second(testbed->clock.now()));

  JobSpec urgent = job(60, {part("east", 1, runs_for(1))});
  urgent.priority = 20;
  const JobId second = submit(urgent, "admin");
  ASSERT_TRUE(reaches(second, completed, 200s));
  EXPECT_EQ(booking(first).first, 100);
  EXPECT_EQ(events_with(second, "planned again"), 0);
}

TEST_F(BatchSites, AJobThatMustMoveOnceItHasItsNodesAllowsForItsOwnEpilog) {
  // Over a slow wire, the site hears of the move only after the start that is given up.
  for (const Millis delay : {0ms, 350ms}) {
    open_site(1, 20s);
    JobSpec pair = job(60, {part("east", 1, runs_for(1)), part("alpha", 1, runs_for(1))});
    pair.not_before = at(100);
    const JobId id = submit(pair);
    ASSERT_TRUE(reaches(id, reserved, 5s));
    run_for(at(99) + 2 * delay - testbed->clock.now());

    east().to_agent.delay = delay;
    testbed->call("admin", client::Drain{"alpha", "", at(99), at(103)});
    ASSERT_TRUE(reaches(id, completed, 60s));
    EXPECT_GE(booking(id).first, 119);
    EXPECT_EQ(events_with(id, "was not ready"), 0);
  }
}

TEST_F(BatchSites, ALaterStageKeepsOffNodesThatAreInTheirEpilog) {
  open_site(2, 20s);
  PartSpec first = part("east", 1, runs_for(9));
  PartSpec second = part("east", 1, runs_for(1));
  first.duration = second.offset = 10s;
  const JobId id = submit(job(20, {first, second}));
  ASSERT_TRUE(reaches(id, completed, 60s));
  EXPECT_NE(view(id).parts.at(0).hosts, view(id).parts.at(1).hosts);
}

TEST_F(BatchSites, AHoldWaitsForAFreshViewSoAStaleOneCostsNoBooking) {
  open_site(1);
  run_for(10s);
  east().view.load = {{"0", {at(0), at(500)}}};
  const JobId id = submit(job(60, {part("east", 1)}));
  ASSERT_TRUE(reaches(id, reserved, 5s));
  EXPECT_GE(booking(id).first, 500);
  EXPECT_EQ(events_with(id, "planned again"), 0);
}

TEST_F(BatchSites, AJobWhoseSoonerPlaceIsGivenAwayGetsItsOldOneBack) {
  open_site(1);
  east().view.load = {{"0", {at(0), at(500)}}};
  report_east_view();
  const JobId first = submit(job(100, {part("east", 1)}));
  const JobId second = submit(job(100, {part("east", 1)}));
  run_for(5s);
  const Span old = booking(first);

  // The site gives the node to a job of its own just as the move is committed.
  east().site->percent_refused = 100;
  testbed->on_backend_commands = [this, audit = testbed->on_backend_commands](AgentHost& agent) {
    audit(agent);
    east().view.load = {{"0", {at(0), at(500)}}};
  };
  east().view.load.clear();
  testbed->report_site_view(east());
  ASSERT_TRUE(reaches(first, pending, 1s));
  east().site->percent_refused = 0;
  report_east_view();
  run_for(5s);
  EXPECT_EQ(booking(first), old);
  EXPECT_GT(booking(second).first, old.second);
}

TEST_F(BatchSites, PoweredDownNodesAreBootedEvenWhereThePolicyReservesNothing) {
  open({{.name = "east", .kind = SimulatedSite::Kind::batch, .traits = {.whole_nodes = true, .boot = 60s}}},
       {.queue_policy = QueuePolicy::fcfs});
  const JobId id = submit(job(10, {part("east", 1, runs_for(1))}));
  EXPECT_TRUE(reaches(id, completed, 80s));
  EXPECT_EQ(events_with(id, "planned again"), 0);
}

TEST_F(BatchSites, ABookingMovesForAMaintenanceButNotForAWaitingJobsPlan) {
  open_site(1);
  const JobId id = submit(job(60, {part("east", 1)}, {.not_before = at(1000)}));
  run_for(1s);
  east().view.load = {{"0", {at(900), at(2000)}}};
  report_east_view();
  EXPECT_EQ(booking(id).first, 1000);
  east().view.load = {{"0", {at(900), at(2000)}, false, "the reservation maint", 0s, true}};
  report_east_view();
  EXPECT_GE(booking(id).first, 2000);
  EXPECT_EQ(events_with(id, "for the reservation maint"), 1);
}

TEST_F(BatchSites, APartStaysWithinOneGroupOfTheTopology) {
  open_site(4);
  east().view.topology = {{1, {"0-3"}}, {4, {"0-1", "2-3"}}};
  east().view.load = {{"0", {at(0), at(300)}}, {"3", {at(0), at(200)}}};
  report_east_view();
  EXPECT_THAT(refusal(job(60, {part("east", 3)})), HasSubstr("topology"));
  EXPECT_THAT(windows(job(60, {part("east", 2)})), ElementsAre(Span{201, -1}));
  const JobId both = submit(job(60, {part("east", 2), part("east", 2)}));
  ASSERT_TRUE(reaches(both, reserved, 5s));
  EXPECT_THAT((std::array{view(both).parts.at(0).hosts, view(both).parts.at(1).hosts}),
              testing::UnorderedElementsAre("east[0-1]", "east[2-3]"));
}

TEST_F(BatchSites, WhatTheSiteWouldNeverStartIsRefusedWithWhatWouldFit) {
  open_site(4);
  set_site_rules(std::make_shared<StrictRules>());
  EXPECT_THAT(refusal(job(10, {part("east", 4)})), HasSubstr("needs too many nodes"));
  EXPECT_THAT(refusal(job(10, {charged(part("east", 1), {"", "wide"})})), HasSubstr("too few"));
  // The grace of 30 s is 28 s more than this site's overheads include.
  EXPECT_THAT(refusal(job(60, {part("east", 1)})),
              HasSubstr("its QOS allows 1m; starting and stopping take 28s of that, so 32s would fit"));
  EXPECT_TRUE(reaches(submit(job(600, {charged(part("east", 1), {"", "long"})})), running, 10s));

  const JobId id = submit(job(20, {part("east", 1)}, {.max_duration = 1h}));
  ASSERT_TRUE(reaches(id, running, 10s));
  EXPECT_EQ(booking(id).second - booking(id).first, 32);
  EXPECT_THAT(refusal(client::Update{.job = id, .duration = 10h}), HasSubstr("its QOS allows 1m"));
}

TEST_F(BatchSites, AJobWaitsOutAClosedPartition) {
  open_site(1);
  set_site_rules(std::make_shared<StrictRules>(true));
  const JobId id = submit(job(10, {part("east", 1, runs_for(1))}));
  run_for(600s);
  EXPECT_THAT(show(id).reason, HasSubstr("the partition is drained"));
  set_site_rules(std::make_shared<StrictRules>());
  EXPECT_TRUE(reaches(id, completed, 10s));
}

TEST_F(BatchSites, AJobThatIsNeverStartedFailsWithTheSitesReasonAndItsMissesOutliveARestart) {
  open_site(1, 0s, {.max_misses = 3});
  const JobId id = submit(
      job(60, {charged(part("east", 1), {std::string(SimulatedSite::barred_account)}), part("alpha")}));
  ASSERT_TRUE(reaches(id, starting, 10s));
  EXPECT_THAT(view(id).reason, HasSubstr("the site's reason is BadConstraints"));
  ASSERT_TRUE(reaches(id, pending, 20s));
  restart_broker();
  ASSERT_TRUE(reaches(id, failed, 120s));
  EXPECT_EQ(view(id).reason_code, ReasonCode::site_refused);
  EXPECT_THAT(view(id).reason, AllOf(HasSubstr("BadConstraints"), HasSubstr("after 3 tries")));
  EXPECT_EQ(events_with(id, "planned again"), 2);
}

TEST_F(BatchSites, AJobSurvivesATransientRefusalButNotForEver) {
  open_site(1, 0s, {.max_misses = 1});
  east().site->refuses_until = at(3600);
  const JobId id = submit(job(10, {part("east", 1, runs_for(1))}));
  EXPECT_TRUE(reaches(id, completed, 2h));
  EXPECT_LT(events_with(id, "planned again"), 15);

  east().site->refuses_until = never;
  EXPECT_TRUE(reaches(submit(job(10, {part("east", 1)})), failed, 4h));
}

TEST_F(BatchSites, UsageIncludesTheWaitAtTheBarrierEvenOfAPartThatNeverRuns) {
  open_site(2, 0s, {.max_misses = 1});
  const JobId ran = submit(job(60, {part("east", 1, runs_for(10))}));
  ASSERT_TRUE(reaches(ran, completed, 30s));
  const std::int64_t charged_before = node_seconds_on("east");
  EXPECT_GE(charged_before, 11);

  const JobId missed = submit(
      job(60, {part("east", 1), charged(part("east", 1), {std::string(SimulatedSite::barred_account)})}));
  ASSERT_TRUE(reaches(missed, failed, 60s));
  EXPECT_EQ(node_seconds_on("east") - charged_before, 7);
}

}  // namespace
}  // namespace tutti::testbed
