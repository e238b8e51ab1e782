// Placeholders on two busy sites. Each may idle for 12 s, unless the job has a budget.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

using enum PlaceholderView::State;

class BusySites : public Scenario {
 protected:
  BusySites() {
    open({{.name = "quick", .kind = SimulatedSite::Kind::placeholder},
          {.name = "slow", .kind = SimulatedSite::Kind::placeholder}});
  }

  // The site's queue stands still until `frees`. Its calendar shows that it will until `planned`.
  void keep_busy(const std::string& cluster, std::int64_t frees, std::int64_t planned) {
    agent(cluster).site->queue_stands_until = at(frees);
    agent(cluster).view.load = {{"0-3", {at(-1), at(planned)}}};
    testbed->report_site_view(agent(cluster));
  }

  JobId submit_pair(JobSpec rest = {}) {
    return submit(job(100, {part("quick", 2, runs_for(5)), part("slow", 2, runs_for(5))}, std::move(rest)));
  }
  PlaceholderView placeholder(JobId id, std::size_t index) {
    return view(id).parts.at(index).placeholder.value();
  }
  std::vector<BookingKey> keys_at(const std::string& cluster) {
    std::vector<BookingKey> keys;
    for (const auto& [key, booking] : agent(cluster).site->bookings()) keys.push_back(key);
    return keys;
  }
};

TEST_F(BusySites, TheSlowSiteGoesFirstAndTheQuickOneJoinsItEvenIfItStartsEarly) {
  keep_busy("slow", 500, 3000);
  const JobId id = submit_pair();
  run_for(490s);
  EXPECT_EQ(placeholder(id, 0).state, withheld);
  EXPECT_EQ(placeholder(id, 1).state, queued);
  EXPECT_THAT(keys_at("quick"), IsEmpty());
  EXPECT_THAT(view(id).reason, HasSubstr("cluster quick are withheld"));
  EXPECT_EQ(booking(id).first, 3000);

  ASSERT_TRUE(reaches(id, running, 20s));
  EXPECT_LE(view(id).idle_seconds, 5);
  EXPECT_TRUE(reaches(id, completed, 10s));
}

TEST_F(BusySites, OneThatIdlesInVainIsWithdrawnAndTheOtherKeepsItsPlaceThroughRestarts) {
  keep_busy("slow", 900, 0);
  const JobId id = submit_pair();
  run_for(5s);
  EXPECT_EQ(placeholder(id, 0).state, idling);
  const auto place = keys_at("slow");

  run_for(100s);
  restart_broker();
  testbed->crash_agent(agent("slow"));
  run_for(300s);
  testbed->start_agent(agent("slow"));
  run_for(400s);
  EXPECT_EQ(placeholder(id, 0).state, withheld);
  EXPECT_EQ(placeholder(id, 0).idle_seconds, 12);
  EXPECT_EQ(keys_at("slow"), place);

  EXPECT_TRUE(reaches(id, completed, 110s));
  EXPECT_THAT(booked_jobs(), IsEmpty());
}

TEST_F(BusySites, OneThatStartsLongBeforeTheOtherDoesNotSpendTheBudget) {
  keep_busy("quick", 50, 9000);
  keep_busy("slow", 8000, 8000);
  const JobId id = submit_pair({.idle_budget = IdleBudget{.time = 300s}});
  run_for(100s);
  EXPECT_LE(view(id).idle_seconds, 1);
  EXPECT_THAT(show(id).history,
              testing::Contains(testing::Field(&Event::text, HasSubstr("cluster slow is not expected"))));
}

TEST_F(BusySites, ABudgetLetsOneWaitBeyondTheUsualLimit) {
  keep_busy("slow", 70, 0);
  const JobId id = submit_pair({.idle_budget = IdleBudget{.percent = 80}});
  ASSERT_TRUE(reaches(id, running, 75s));
  EXPECT_NEAR(view(id).idle_seconds, 70, 3);
  EXPECT_EQ(view(id).idle_budget_seconds, 80);
}

TEST_F(BusySites, IdlingStopsAtTheBudgetAndTheJobStillRuns) {
  keep_busy("slow", 600, 0);
  const JobId id = submit_pair({.idle_budget = IdleBudget{.time = 30s}});
  run_for(590s);
  EXPECT_EQ(view(id).idle_seconds, 30);
  EXPECT_TRUE(reaches(id, completed, 30s));
}

TEST_F(BusySites, TheSitesOwnLimitCapsABudget) {
  testbed->crash_agent(agent("quick"));
  agent("quick").settings.longest_idle = 20s;
  testbed->start_agent(agent("quick"));
  run_for(5s);
  keep_busy("slow", 600, 0);
  const JobId id = submit_pair({.idle_budget = IdleBudget{.time = 1h}});
  run_for(100s);
  EXPECT_EQ(view(id).idle_seconds, 20);
}

TEST_F(BusySites, JobsThatNeedTheSitesInOppositeOrdersAllRun) {
  keep_busy("slow", 40, 40);
  const JobId first = submit_pair();
  const JobId second = submit(job(100, {part("slow", 4, runs_for(5)), part("quick", 4, runs_for(5))}), "bob");
  EXPECT_TRUE(reaches(first, completed, 60s));
  EXPECT_TRUE(reaches(second, completed, 60s));
}

TEST_F(BusySites, AJobPassesOneThatIsWithheldOnlyIfThatCannotDeadlock) {
  keep_busy("slow", 900, 900);
  submit_pair();
  run_for(5s);
  const JobId on_both = submit_pair();
  const JobId on_quick = submit(job(100, {part("quick", 2, runs_for(5))}), "bob");
  const JobId too_long = submit(job(2000, {part("quick", 1, runs_for(5))}), "bob");
  EXPECT_TRUE(reaches(on_quick, completed, 20s));
  run_for(100s);
  EXPECT_EQ(state(too_long), pending);
  EXPECT_EQ(keys_at("slow").size(), 1U);
  EXPECT_TRUE(reaches(on_both, completed, 1000s));
}

TEST_F(BusySites, PartsOnOneClusterAreWithheldWhileOnlyOneWouldStart) {
  agent("slow").view.load = {{"0-1", {at(-1), at(900)}}};
  testbed->report_site_view(agent("slow"));
  const JobId id = submit(job(100, {part("slow", 2, runs_for(5)), part("slow", 2, runs_for(5))}));
  run_for(800s);
  EXPECT_EQ(placeholder(id, 0).state, withheld);
  EXPECT_EQ(view(id).idle_seconds, 0);
  EXPECT_TRUE(reaches(id, completed, 120s));
}

TEST_F(BusySites, ANewDeadlineKeepsThePlace) {
  keep_busy("slow", 500, 500);
  const JobId id = submit_pair();
  run_for(5s);
  const auto place = keys_at("slow");
  perform(client::Update{.job = id, .deadline = at(5000)});
  run_for(5s);
  EXPECT_EQ(keys_at("slow"), place);
  EXPECT_TRUE(reaches(id, completed, 520s));
}

TEST_F(Scenario, ASpentIdleBudgetStillAllowsForAnotherClustersLead) {
  open({{.name = "queue", .kind = SimulatedSite::Kind::placeholder},
        {.name = "reserving", .kind = SimulatedSite::Kind::batch}});
  for (auto& [name, host] : testbed->agents) {
    testbed->crash_agent(host);
    host.settings.idle_limit = 120s;
    if (name == "reserving") host.settings.lead = 16s;
    testbed->start_agent(host);
  }
  run_for(5s);
  const JobId id = submit(job(100, {part("queue"), part("reserving")}, {.idle_budget = IdleBudget{}}));
  EXPECT_TRUE(reaches(id, running, 30s));
}

TEST_F(BusySites, ADeadlineEndsTheWait) {
  keep_busy("slow", 9000, 0);
  const JobId id = submit_pair({.deadline = at(400)});
  EXPECT_TRUE(reaches(id, failed, 370s));
  run_for(1s);
  EXPECT_THAT(keys_at("slow"), IsEmpty());
}

}  // namespace
}  // namespace tutti::testbed
