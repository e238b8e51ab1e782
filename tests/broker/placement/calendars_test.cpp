// Surveys and the commit protocol need clusters to talk to, and are tested in tests/broker/engine.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker/clusters/lineage.hpp"
#include "broker/placement/network.hpp"
#include "broker/placement/usage.hpp"

namespace tutti::broker {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Optional;

Interval between(Seconds start, Seconds end) { return {Time{start}, Time{end}}; }

TEST(LimitCalendar, AddsAJobsOwnClaimsOnlyWhereTheyOverlap) {
  LimitCalendar nodes{4};
  nodes.use.add(between(100s, 200s), 2);
  const std::vector<LimitUse> in_turn{{&nodes, 3, between(0s, 40s)}, {&nodes, 3, between(40s, 80s)}};
  EXPECT_EQ(fit_of(in_turn, forever).slack, 20s);
  EXPECT_TRUE(
      fit_of(std::vector<LimitUse>{{&nodes, 3, between(0s, 50s)}, {&nodes, 3, between(40s, 80s)}}).for_good);
  const Fit crowded = fit_of(std::vector<LimitUse>{{&nodes, 3, between(90s, 101s)}});
  EXPECT_TRUE(crowded.full == &nodes && !crowded.for_good);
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

TEST(UsageBook, DividesASpellByTheHourAndHalvesItEachHalfLife) {
  UsageBook book;
  book.set_half_life(24h, Time{});
  book.add({"geology", "alice", "alpha", {2, 8, 0}, between(30min, 90min)});
  EXPECT_EQ(book.report({}, between(1h, 2h)).at(0).seconds, (Size{3600, 14400, 0}));
  EXPECT_NEAR(book.recent({}, Time{25h}).at("geology"), 3600, 1);
}

TEST(Lineage, TellsALostPastFromAnotherStore) {
  using enum Lineage::Relation;
  Lineage lineage;
  lineage.begin_life(10, 0);
  lineage.begin_life(20, 5);
  const auto store = lineage.current().store;
  EXPECT_EQ(lineage.relation_to({store, 10, 5}, "alpha"), known);
  EXPECT_EQ(lineage.relation_to({store, 10, 6}, "alpha"), lost);
  EXPECT_EQ(lineage.relation_to({store, 15, 1}, "alpha"), lost);
  EXPECT_EQ(lineage.relation_to({store + 1, 10, 1}, "alpha"), foreign);
}

}  // namespace
}  // namespace tutti::broker
