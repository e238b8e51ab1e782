#include "core/model/usage_timeline.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/model/timers.hpp"

namespace tutti {
namespace {

Time second(std::int64_t count) { return Time{Seconds{count}}; }

TEST(UsageTimeline, FindsWhereAndUntilWhenALevelIsKept) {
  UsageTimeline timeline;
  timeline.add({second(10), second(30)}, 2);
  timeline.add({second(20), second(40)}, 3);
  EXPECT_EQ(timeline.level_at(second(29)), 5);
  EXPECT_EQ(timeline.first_above(4, second(0)), second(20));
  EXPECT_EQ(timeline.first_above(4, second(0), second(20)), never);
  EXPECT_EQ(timeline.next_decrease(second(0)), second(30));
  EXPECT_THAT(timeline.windows_at_most(2, second(5)),
              testing::ElementsAre(Window{second(5), second(20)}, Window{second(40)}));
}

TEST(UsageTimeline, KeepsNothingOnceAllIsTakenBack) {
  UsageTimeline timeline;
  for (const int sign : {1, -1}) {
    timeline.add({second(10), second(20)}, sign);
    timeline.add({second(20)}, sign);
  }
  EXPECT_TRUE(timeline.empty());
}

TEST(Windows, IntersectToThoseThatLeaveRoomAndLieInNoOther) {
  const std::vector<Window> left{{second(0), second(50)}, {second(30), second(100)}};
  const std::vector<Window> right{{second(10), second(40)}, {second(35), second(45)}, {second(60)}};
  EXPECT_THAT(intersect(left, right, Seconds{20}),
              testing::ElementsAre(Window{second(10), second(40)}, Window{second(60), second(100)}));
}

TEST(Timers, KeepOneTimeAKeyAndFireInOrder) {
  Timers<char> timers;
  timers.set('a', second(1));
  timers.set('b', second(2));
  timers.set('a', second(3));
  EXPECT_EQ(timers.pop_due(second(1)), std::nullopt);
  EXPECT_EQ(timers.pop_due(second(3)), 'b');
  EXPECT_EQ(timers.pop_due(second(3)), 'a');
  EXPECT_EQ(timers.next(), never);
}

}  // namespace
}  // namespace tutti
