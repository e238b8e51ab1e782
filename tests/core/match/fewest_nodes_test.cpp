#include <random>

#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

Demands on_fewest_nodes(ResourceRequest request) {
  return {{.request = std::move(request), .length = Seconds{100}, .fewest_nodes = true}};
}

Resource slot_of(std::int64_t cores, std::int64_t count = 1) {
  return some("slot", {count}, {some("core", {cores})});
}

TEST(FewestNodes, CoresWaitForTheNodesThatTheyAreChargedFor) {
  Matcher matcher = matcher_for(uniform_cluster("n", 4, 4));
  for (const auto* host : {"n0", "n1", "n2", "n3"}) allocate(matcher, among(shared_cores(2), host));
  ASSERT_TRUE(fits_now(matcher, shared_cores(8)));

  const Demands demands = on_fewest_nodes(shared_cores(8));
  const Match found = matcher.match_earliest(demands, at(0)).value();
  EXPECT_EQ(found.start, at(100));
  EXPECT_EQ(matcher.describe(found.allocations.front()).size, (Size{2, 8, 0}));
  EXPECT_EQ(matcher.shortfall_at(demands, at(0)).text, "needs 8 cores on at most 2 nodes, and 4 are free");
}

TEST(FewestNodes, TheChargeRisesWhereCountingIsTooHopeful) {
  const Matcher matcher = matcher_for(uniform_cluster("n", 6, 8));
  const Demands demands = on_fewest_nodes({{slot_of(5, 2), slot_of(6)}});
  EXPECT_EQ(matcher.charge(lasting(100, demands.front().request)).most.nodes, 2);
  EXPECT_EQ(matcher.charge(demands.front()).most.nodes, 3);
  EXPECT_TRUE(matcher.match_at(demands, at(0)));
}

TEST(FewestNodes, NoAllocationPassesItsChargeAndEveryRequestFitsInTheEnd) {
  std::mt19937 random(1);
  const auto up_to = [&](std::uint32_t most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (const MatchPolicy policy : {MatchPolicy::low, MatchPolicy::tight}) {
    Matcher matcher = matcher_for(small_and_large(), policy);
    for (int round = 0; round < 200; ++round) {
      const std::vector<ResourceRequest> shapes{shared_cores(up_to(20)),
                                                shared_cores(up_to(12), up_to(4)),
                                                {{slot_of(up_to(4), up_to(3)), slot_of(up_to(4))}}};
      const Demands demands = on_fewest_nodes(shapes[random() % shapes.size()]);
      if (matcher.unsatisfiable(Demands{lasting(100, demands.front().request)})) continue;
      const auto found = matcher.match_earliest(demands, at(up_to(5000)));
      ASSERT_TRUE(found) << "round " << round;
      ASSERT_LE(matcher.describe(found->allocations.front()).size.nodes,
                matcher.charge(demands.front()).most.nodes);
      matcher.occupy(found->allocations.front(), demands.front().interval_at(found->start));
    }
  }
}

}  // namespace
}  // namespace tutti
