// The calendars that the broker keeps itself. A window search needs clusters to talk to, so it is tested
// in tests/broker/engine.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker/placement/network.hpp"
#include "broker/placement/usage.hpp"

namespace tutti::broker {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Optional;

Interval between(Seconds start, Seconds end) { return {Time{start}, Time{end}}; }

TEST(LimitCalendar, AddsAJobsOwnUsesOnlyWhereTheyOverlap) {
  LimitCalendar nodes{4};
  nodes.use.add(between(100s, 200s), 2);
  const std::vector<LimitUse> in_turn{{&nodes, 3, between(0s, 40s)}, {&nodes, 3, between(40s, 80s)}};
  EXPECT_EQ(check_fit(in_turn, forever).slack, 20s);
  EXPECT_TRUE(check_fit(std::vector<LimitUse>{{&nodes, 3, between(0s, 50s)}, {&nodes, 3, between(40s, 80s)}})
                  .permanent);
  const LimitFit over = check_fit(std::vector<LimitUse>{{&nodes, 3, between(90s, 101s)}});
  EXPECT_TRUE(over.exceeded == &nodes && !over.permanent);
}

TEST(Network, TakesTheQuickestRouteWithRoomWithinTheLatency) {
  const Network network({{"a", "b", 10, 1ms}, {"b", "c", 10, 1ms}, {"a", "c", 10, 5ms}});
  const auto route = [&](const LinkSpec& link) {
    return network.route("c", "a", link, between(0s, 10s), {}, false);
  };
  EXPECT_THAT(route({.bits_per_second = 6}), Optional(ElementsAre("a b", "b c")));
  network.hop("b c")->use.add(between(5s, 20s), 5);
  EXPECT_THAT(route({.bits_per_second = 6}), Optional(ElementsAre("a c")));
  EXPECT_EQ(route({.bits_per_second = 6, .max_latency = 4ms}), std::nullopt);
}

TEST(UsageHistory, DividesASpanByTheHourAndHalvesItEachHalfLife) {
  UsageHistory history;
  history.set_half_life(24h, Time{});
  history.add({"geology", "alice", "alpha", {2, 8, 0}, between(30min, 90min)});
  EXPECT_EQ(history.report({}, between(1h, 2h)).at(0).seconds, (Size{3600, 14400, 0}));
  EXPECT_NEAR(history.decayed_by_bank({}, Time{25h}).at("geology"), 3600, 1);
}

}  // namespace
}  // namespace tutti::broker
