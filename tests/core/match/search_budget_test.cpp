#include <algorithm>
#include <random>

#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

// One node, busy for the second half of every 100 s.
Matcher matcher_with_many_gaps() {
  Matcher matcher = matcher_for(uniform_cluster("n", 1, 4));
  for (std::int64_t start = 50; start < 5000; start += 100)
    matcher.occupy(matcher.everything(), span(start, start + 50));
  return matcher;
}

TEST(SearchBudget, AnInnerLimitCannotPassTheOuter) {
  SearchBudget budget;
  EXPECT_TRUE(budget.finishes(100, [&] {
    EXPECT_FALSE(budget.finishes(10, [&] { budget.spend(11); }));
    EXPECT_EQ(budget.left(), 90);
    EXPECT_FALSE(budget.finishes(1000, [&] { budget.spend(91); }));
  }));
  EXPECT_NO_THROW(budget.spend(1'000'000));
}

TEST(SearchBudget, APageThatRunsOutHasEveryWindowUpToWhereItSays) {
  const Matcher matcher = matcher_with_many_gaps();
  const Demands demands{lasting(10, whole_nodes(1))};
  const WindowPage all = matcher.windows(demands, Seconds{10}, {}, 1000);
  ASSERT_TRUE(all.exact);
  int partial_pages = 0;
  for (Steps steps = 0; steps < 20'000; steps += 37) {
    WindowPage page;
    const bool returned =
        matcher.budget().finishes(steps, [&] { page = matcher.windows(demands, Seconds{10}, {}, 1000); });
    if (!returned || page.exact) continue;
    ++partial_pages;
    const auto is_known = [&](const Window& window) { return window.start < page.known_until; };
    ASSERT_EQ(std::ssize(page.windows), std::ranges::count_if(all.windows, is_known)) << steps;
    for (std::size_t index = 0; index < page.windows.size(); ++index) {
      ASSERT_EQ(page.windows[index].start, all.windows[index].start);
      ASSERT_LE(page.windows[index].end, all.windows[index].end);
    }
  }
  EXPECT_GT(partial_pages, 50);
}

// The search passes over the ends of entries on other nodes, so it must find what it would without those
// nodes.
TEST(SearchBudget, AJobOnAFewNodesOfALargeClusterMissesNoWindow) {
  std::mt19937 random(1);
  const auto up_to = [&](std::uint32_t most) { return static_cast<std::int64_t>(1 + random() % most); };
  const auto any_request = [&] {
    return among(up_to(2) == 1 ? whole_nodes(up_to(2)) : shared_cores(up_to(6)), "n[0-2]");
  };
  Matcher small = matcher_for(uniform_cluster("n", 3, 4));
  Matcher large = matcher_for(uniform_cluster("n", 200, 4));
  for (int round = 0; round < 200; ++round) {
    const Demands demands{lasting(up_to(6), any_request())};
    ASSERT_EQ(large.windows(demands, demands[0].length, {}, 1000).windows,
              small.windows(demands, demands[0].length, {}, 1000).windows);
    const Match found = small.match_earliest(demands, at(up_to(400))).value();
    for (Matcher* matcher : {&small, &large})
      matcher->occupy(found.allocations[0], demands[0].interval_at(found.start));
    large.occupy(large.hosts("n199"), span(0, up_to(400)));
  }
}

TEST(SearchBudget, ACapacityPageThatRunsOutEndsEarly) {
  const Matcher matcher = matcher_with_many_gaps();
  const Demands demands{lasting(10, whole_nodes(1))};
  const CapacityPage all = matcher.capacity(demands, at(0), 1000);
  CapacityPage page;
  ASSERT_TRUE(matcher.budget().finishes(3000, [&] { page = matcher.capacity(demands, at(0), 1000); }));
  ASSERT_GT(page.steps.size(), 1);
  ASSERT_LT(page.steps.size(), all.steps.size());
  EXPECT_EQ(page.known_until, all.steps[page.steps.size()].from);
}

TEST(SearchBudget, AMatchTakesTheLowestCoresWhenTheTightestCostTooMuchToFind) {
  const Matcher matcher = matcher_for(uniform_cluster("n", 5000, 4), MatchPolicy::tight);
  std::optional<Match> found;
  EXPECT_TRUE(matcher.budget().finishes(
      20'000, [&] { found = matcher.match_at(Demands{lasting(10, shared_cores(2))}, at(0)); }));
  EXPECT_EQ(matcher.budget().exhaustions(), 1);
  EXPECT_EQ(matcher.hostlist(found.value().allocations.front()), "n0");
}

}  // namespace
}  // namespace tutti
