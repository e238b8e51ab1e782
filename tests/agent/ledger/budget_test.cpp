// What the ledger does about costly jobs. Work is counted in steps, so nothing here is timed.
#include <fmt/core.h>

#include "tests/agent/ledger/ledger_fixture.hpp"
#include "tests/testbed/extreme_jobs.hpp"

namespace tutti::agent {
namespace {

using testbed::commit_of;
using testbed::JobDimension;

peer::Probe probe_for(std::vector<Demand> demands, std::int64_t limit = 1, std::string user = "alice") {
  Seconds duration{0};
  for (const Demand& demand : demands) duration = std::max(duration, demand.offset + demand.length);
  return {.user = std::move(user),
          .duration = duration,
          .explain = true,
          .questions = {{.demands = std::move(demands), .from = origin, .limit = limit}}};
}

peer::BookingRequest request_for(BookingKey booking, std::vector<Demand> demands, Time start = origin) {
  return testbed::request_for(booking, std::move(demands), start);
}

std::vector<Demand> extreme_demands(JobDimension dimension, double fraction = 1) {
  return testbed::demands_of(testbed::extreme_job(dimension, fraction));
}

class BudgetTest : public LedgerTest {
 protected:
  void SetUp() override {
    settings.accounts.emplace("bob", "bob");
    view.graph = std::make_shared<ResourceGraph>(uniform_cluster("alpha", 256, 8));
    restart();
  }

  void restart_with_budget(Steps steps) {
    settings.search_steps = steps;
    restart();
  }

  // Delivers the message, and returns the steps that it took.
  Steps cost_of(peer::ToAgent message) {
    const Steps before = ledger->search_steps_spent();
    deliver(std::move(message));
    return ledger->search_steps_spent() - before;
  }

  peer::Answer answer() { return sent_message<peer::Offer>().answers.at(0); }

  // Books 50 jobs of up to 64 nodes, over the next day.
  void fill_calendar(testbed::SeededRandom& random) {
    for (std::int64_t job = 1000; job < 1050; ++job) {
      const Demand demand{whole_nodes(random.between(1, 64)), 0s, Seconds{random.between(600, 20'000)}};
      deliver(commit_of(request_for(key(job), {demand}, origin + Seconds{random.between(0, 60'000)})));
    }
  }
};

TEST_F(BudgetTest, AJobAtAnyOneLimitIsBooked) {
  for (const JobDimension dimension : testbed::all_job_dimensions()) {
    SCOPED_TRACE(to_word(dimension));
    ASSERT_FALSE(find_spec_error(testbed::extreme_job(dimension, 1)));
    deliver(probe_for(extreme_demands(dimension)));
    EXPECT_FALSE(answer().exhausted);
    EXPECT_EQ(answer().page.windows.size(), 1);
    EXPECT_TRUE(can_hold(request_for(key(1), extreme_demands(dimension))));
    deliver(peer::Release{key(1)});
  }
}

TEST_F(BudgetTest, NoExtremeJobTakesMoreThanItsBudget) {
  constexpr Steps budget = 1'000'000;
  restart_with_budget(budget);
  testbed::SeededRandom random(1);
  fill_calendar(random);
  const Steps most = budget + budget / 100;  // the cluster's size adds a little
  int exhausted = 0;
  int booked = 0;
  for (std::int64_t job = 1; job <= 40; ++job) {
    SCOPED_TRACE(job);
    const JobSpec spec = testbed::random_extreme_job(random);
    ASSERT_FALSE(find_spec_error(spec));
    const auto demands = testbed::demands_of(spec);
    EXPECT_LE(cost_of(probe_for(demands, 4096)), most);
    const peer::Answer found = answer();
    EXPECT_GT(found.page.known_until, origin);
    EXPECT_TRUE(!found.exhausted || !found.page.exact);
    exhausted += found.exhausted ? 1 : 0;

    const auto request =
        request_for(key(job), demands, found.page.windows.empty() ? origin : found.page.windows[0].start);
    EXPECT_LE(
        cost_of(peer::FindVictims{{}, "alice", demands, origin, origin, {}, {{key(1000)}, {key(1001)}}}),
        most);
    EXPECT_LE(cost_of(peer::Hold{{}, request, {}, 10s}), most);
    booked += sent_message<peer::Held>().refusal ? 0 : 1;
    deliver(peer::Release{key(job)});
    EXPECT_LE(cost_of(commit_of(request)), 2 * most);
    deliver(peer::Release{key(job)});
  }
  EXPECT_GT(exhausted, 5);
  EXPECT_GT(booked, 5);
}

TEST_F(BudgetTest, AllTheWindowsOfStaggeredPartsTakeAFewPages) {
  testbed::SeededRandom random(1);
  fill_calendar(random);
  peer::Probe probe = probe_for(extreme_demands(JobDimension::staggered_parts), 4096);
  int pages = 0;
  Window last;
  for (Time& from = probe.questions[0].from; from < never; from = answer().page.known_until, ++pages) {
    deliver(probe);
    if (!answer().page.windows.empty()) last = answer().page.windows.back();
  }
  EXPECT_LE(pages, 4);
  EXPECT_GT(last.start, origin);
  EXPECT_EQ(last.end, never);
}

TEST_F(BudgetTest, ASearchThatFindsNothingInTimeSaysSoAndRulesNothingOut) {
  restart_with_budget(10'000);
  deliver(probe_for(extreme_demands(JobDimension::parts)));
  EXPECT_TRUE(answer().exhausted);
  EXPECT_FALSE(answer().page.exact);
  EXPECT_EQ(answer().obstacle.value().code, ReasonCode::too_costly);
  EXPECT_FALSE(answer().obstacle.value().permanent);

  EXPECT_FALSE(can_hold(request_for(key(1), extreme_demands(JobDimension::parts))));
  EXPECT_EQ(sent_message<peer::Held>().code, ReasonCode::too_costly);
  EXPECT_TRUE(can_hold(booking_request(key(2), 256, 0s)));
  EXPECT_FALSE(can_hold(booking_request(key(3), 1, 0s)));
  EXPECT_EQ(sent_message<peer::Held>().code, ReasonCode::resources);
}

TEST_F(BudgetTest, AJobThatWasJustHeldIsCommittedAfterARestart) {
  const auto request = request_for(key(1), extreme_demands(JobDimension::parts, 0.2));
  Steps budget = 10'000;
  do restart_with_budget(budget += budget / 10);
  while (!can_hold(request));
  ASSERT_GT(budget, 11'000);
  restart();
  deliver(commit_of(request));
  EXPECT_TRUE(ledger->has_booking(key(1)));
}

TEST_F(BudgetTest, ABookingStandsIfCheckingItAgainRunsOut) {
  deliver(commit_of(request_for(key(1), extreme_demands(JobDimension::parts), origin + 100s)));
  restart_with_budget(10'000);
  const auto bookings = sent_message<peer::Report>().bookings;
  ASSERT_EQ(bookings.size(), 1);
  EXPECT_FALSE(bookings[0].problem);
  EXPECT_GT(ledger->search_steps_spent(), 0);
}

TEST_F(BudgetTest, CostlyProbesHoldUpNeitherAStopNorAnotherUser) {
  restart_with_budget(100'000);
  commit(booking_request(key(1), 1, 0s));
  peer::Probe costly = probe_for(extreme_demands(JobDimension::parts));
  costly.questions.resize(40, costly.questions[0]);
  for (int count = 0; count < 3; ++count) EXPECT_LE(cost_of(costly), 2 * settings.search_steps);
  EXPECT_FALSE(has_sent<peer::Offer>());
  EXPECT_EQ(effects.wake, now);

  deliver(peer::Stop{key(1), {"main"}});
  EXPECT_TRUE(issued<command::Stop>());

  deliver(probe_for({{whole_nodes(1), 0s, 100s}}, 1, "bob"));
  if (!has_sent<peer::Offer>()) step();
  EXPECT_EQ(answer().page.windows.size(), 1);

  while (effects.wake == now) step();
  EXPECT_LE(ledger->search_steps_spent(), 12 * settings.search_steps);
  EXPECT_EQ(sent_message<peer::Offer>().answers.size(), 40);
}

TEST_F(BudgetTest, AReleaseWaitsBehindItsOwnHold) {
  restart_with_budget(100'000);
  const peer::Hold costly{{}, request_for(key(1), extreme_demands(JobDimension::parts)), {}, 10s};
  ledger->receive({.session = session,
                   .number = ++frame_number,
                   .messages = {costly, peer::Hold{{}, booking_request(key(2), 256, 0s), {}, 10s},
                                peer::Release{key(2)}}},
                  now);
  step();
  EXPECT_EQ(effects.wake, now);
  step();
  EXPECT_FALSE(sent_message<peer::Held>().refusal);
  EXPECT_TRUE(can_hold(booking_request(key(3), 256, 0s)));
}

class BusySwitchesTest : public BudgetTest {
 protected:
  // 300 switches of 32 nodes. The site's own jobs have every other node, and end at all times of a day.
  void SetUp() override {
    testbed::SeededRandom random(1);
    view.graph = std::make_shared<ResourceGraph>(uniform_cluster("n", 300 * 32, 8));
    view.topology = {{.most_nodes = 32}};
    for (int first = 0; first < 300 * 32; first += 32)
      view.topology[0].groups.push_back(fmt::format("{}-{}", first, first + 31));
    for (int rank = 0; rank < 300 * 32; rank += 2)
      view.load.push_back({std::to_string(rank), {origin, origin + Seconds{random.between(3600, 86'400)}}});
  }
};

TEST_F(BusySwitchesTest, AJobThatNeedsMostOfASwitchFindsItsFirstWindow) {
  restart();
  deliver(probe_for({{whole_nodes(30), 0s, 100s}}));
  ASSERT_EQ(answer().page.windows.size(), 1);
  EXPECT_TRUE(can_hold(booking_request(key(1), 30, answer().page.windows[0].start - origin)));
}

TEST_F(BudgetTest, AJobPastTheLeadTimeIsAskedAboutAgainThoughItsStartIsNotKnown) {
  settings.limits.lead_time = 60s;
  for (Time start = origin; start < origin + 30'000s; start += 10s)
    view.load.push_back({"0", {start, start + 9s}});
  restart_with_budget(60'000);
  Demand demand{whole_nodes(1), 0s, 100s};
  constrain(demand.request, {Constraint::Op::ranks, {"0"}});
  deliver(probe_for({demand}));
  EXPECT_FALSE(answer().exhausted);
  EXPECT_EQ(answer().obstacle.value().code, ReasonCode::site_limit);
  EXPECT_EQ(answer().obstacle.value().ask_again, origin + 61s);
}

TEST_F(BudgetTest, AJobMayTakeEveryCoreOfALargeCluster) {
  constexpr std::int64_t nodes = 50'000;
  view.graph = std::make_shared<ResourceGraph>(uniform_cluster("n", nodes, 32));
  restart();
  EXPECT_TRUE(can_hold(request_for(key(1), {{shared_cores(32 * nodes), 0s, 100s}})));
}

}  // namespace
}  // namespace tutti::agent
