#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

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

TEST(Windows, AStageNeedsOnlyItsOwnInterval) {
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
  const ResourceRequest threes{{some("slot", {2}, {some("core", {3})})}};
  EXPECT_TRUE(
      exact({lasting(10, whole_nodes(1)), lasting(10, shared_cores(3)), lasting(10, shared_cores(2))}));
  EXPECT_TRUE(exact({lasting(5, threes), lasting(5, shared_cores(3), 5)}));
  EXPECT_FALSE(exact({lasting(10, threes), lasting(10, shared_cores(3))}));
}

}  // namespace
}  // namespace tutti
