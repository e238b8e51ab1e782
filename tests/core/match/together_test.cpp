// Several demands on one cluster, and searches through time.
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<std::string> hosts_at_zero(const Matcher& matcher, const Demands& demands) {
  std::vector<std::string> hosts;
  for (const auto& allocation : matcher.match_at(demands, at(0)).value_or(Match{}).allocations) {
    hosts.push_back(matcher.hostlist(allocation));
  }
  return hosts;
}

TEST(Together, AChoosyDemandDisplacesAChainOfOthers) {
  const auto matcher = matcher_for(uniform_cluster("n", 3, 1));
  const Demands demands{lasting(10, among(whole_nodes(1), "n[0-1]")),
                        lasting(10, among(whole_nodes(1), "n[1-2]")),
                        lasting(10, among(whole_nodes(1), "n0"))};
  EXPECT_THAT(hosts_at_zero(matcher, demands), ElementsAre("n1", "n2", "n0"));
}

TEST(Together, WholeNodesLeaveRoomForAChoosyShare) {
  const auto matcher = matcher_for(uniform_cluster("n", 3, 4));
  EXPECT_THAT(
      hosts_at_zero(matcher, {lasting(10, whole_nodes(2)), lasting(10, among(shared_cores(2), "n0"))}),
      ElementsAre("n[1-2]", "n0"));
}

TEST(Together, StagesThatDoNotOverlapReuseNodes) {
  const auto matcher = matcher_for(uniform_cluster("n", 2, 4));
  EXPECT_THAT(hosts_at_zero(matcher, {lasting(10, whole_nodes(2)), lasting(10, shared_cores(8), 10)}),
              ElementsAre("n[0-1]", "n[0-1]"));
  EXPECT_TRUE(matcher.unsatisfiable(Demands{lasting(10, whole_nodes(2)), lasting(10, shared_cores(8), 9)}));
}

TEST(Together, ARangeLeavesOtherDemandsTheirNodes) {
  const auto matcher = matcher_for(uniform_cluster("n", 4, 1));
  EXPECT_THAT(
      hosts_at_zero(matcher, {lasting(10, {{exclusive(some("node", {1, 4}))}}), lasting(10, whole_nodes(1))}),
      ElementsAre("n[0,2-3]", "n1"));
}

TEST(Windows, NeedTheSameNodesThroughout) {
  auto matcher = matcher_for(uniform_cluster("n", 2, 1));
  matcher.occupy(matcher.hosts("n0"), span(30, 100));
  matcher.occupy(matcher.hosts("n1"), span(0, 20));
  matcher.occupy(matcher.hosts("n1"), span(60, 200));
  const auto windows = [&](std::int64_t duration, Interval range) {
    return matcher.windows(Demands{lasting(duration, whole_nodes(1))}, Seconds{duration}, range, 99).windows;
  };
  EXPECT_THAT(windows(10, from(0)), ElementsAre(span(0, 30), span(20, 60), from(100)));
  EXPECT_THAT(windows(50, from(0)), ElementsAre(from(100)));
  EXPECT_THAT(windows(10, span(25, 120)), ElementsAre(span(25, 60), span(100, 120)));
}

TEST(Windows, ComeInPages) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 1));
  for (const int start : {10, 30, 50}) matcher.occupy(matcher.everything(), span(start, start + 10));
  const Demands demands{lasting(5, whole_nodes(1))};
  EXPECT_THAT(matcher.windows(demands, Seconds{5}, from(0), 2),
              FieldsAre(ElementsAre(span(0, 10), span(20, 30)), at(40), true));
  EXPECT_THAT(matcher.windows(demands, Seconds{5}, from(40), 2),
              FieldsAre(ElementsAre(span(40, 50), from(60)), never, true));
  EXPECT_THAT(matcher.windows(demands, Seconds{5}, from(0), 9, at(19)),
              FieldsAre(ElementsAre(span(0, 10)), at(20), true));
}

TEST(Windows, AStageNeedsOnlyItsOwnStretch) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 1));
  matcher.occupy(matcher.everything(), span(0, 100));
  matcher.occupy(matcher.everything(), from(130));
  EXPECT_THAT(matcher.windows(Demands{lasting(20, whole_nodes(1), 60)}, Seconds{90}, from(0), 9).windows,
              ElementsAre(span(40, 140)));
}

TEST(Windows, EndWithTheClustersLifetime) {
  auto cluster = uniform_cluster("n", 1, 1);
  cluster.lifetime = span(100, 500);
  const auto matcher = matcher_for(cluster);
  const Demands demands{lasting(50, whole_nodes(1))};
  EXPECT_THAT(matcher.windows(demands, Seconds{50}, from(0), 9).windows, ElementsAre(span(100, 500)));
  EXPECT_FALSE(matcher.match_at(demands, at(99)));
  EXPECT_FALSE(matcher.match_earliest(demands, at(451)));
}

TEST(Windows, AJobWithNoEndWaitsForTheLastEntry) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 1));
  matcher.occupy(matcher.everything(), span(1000, 2000));
  EXPECT_THAT(matcher.windows(Demands{{whole_nodes(1), {}, forever}}, forever, from(0), 9).windows,
              ElementsAre(from(2000)));
}

TEST(Windows, SayWhenTheSearchIsBounded) {
  const auto matcher = matcher_for(uniform_cluster("n", 4, 8));
  const auto exact = [&](const Demands& demands) {
    return matcher.windows(demands, Seconds{10}, from(0), 9).exact;
  };
  const Request threes{{some("slot", {2}, {some("core", {3})})}};
  EXPECT_TRUE(
      exact({lasting(10, whole_nodes(1)), lasting(10, shared_cores(3)), lasting(10, shared_cores(2))}));
  EXPECT_TRUE(exact({lasting(5, threes), lasting(5, shared_cores(3), 5)}));
  EXPECT_FALSE(exact({lasting(10, threes), lasting(10, shared_cores(3))}));
}

TEST(Capacity, FallsAsWellAsRises) {
  auto matcher = matcher_for(uniform_cluster("n", 4, 1));
  matcher.occupy(matcher.hosts("n[0-1]"), span(50, 100));
  const Demands demands{lasting(10, whole_nodes(1)), lasting(10, whole_nodes(9))};
  EXPECT_THAT(matcher.capacity(demands, at(0), 9).steps,
              ElementsAre(FieldsAre(at(0), 3), FieldsAre(at(41), 1), FieldsAre(at(100), 3)));
  EXPECT_EQ(matcher.capacity(demands, at(0), 2).known_until, at(100));
}

TEST(Vacancy, OnlyFallsAndHasFewSteps) {
  auto matcher = matcher_for(uniform_cluster("n", 100, 2));
  matcher.occupy(matcher.hosts("n[0-59]"), span(10, 20));
  matcher.occupy(matcher.hosts("n[60-99]"), span(15, 30));
  EXPECT_THAT(matcher.vacancy(at(0)), ElementsAre(FieldsAre(at(10), 100, 200), FieldsAre(at(15), 40, 80)));

  for (int node = 0; node < 100; ++node)
    matcher.occupy(matcher.ranks(std::to_string(node)), from(200 + node));
  const auto steps = matcher.vacancy(at(100));
  EXPECT_LE(steps.size(), 32);
  EXPECT_EQ(steps.back().until, at(299));
}

}  // namespace
}  // namespace tutti
