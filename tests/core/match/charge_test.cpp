#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::FieldsAre;

Charge charge_for(const ResourceRequest& request, bool smallest_nodes = false) {
  return matcher_for(small_and_large()).charge({request, {}, Seconds{10}, smallest_nodes});
}

TEST(Charge, OfWholeNodesSpansTheSizesThatCouldServe) {
  EXPECT_THAT(charge_for(whole_nodes(3)), FieldsAre(Size{3, 16, 2}, Size{3, 20, 4}));
  EXPECT_THAT(charge_for(whole_nodes(1, {.cores = 5})), FieldsAre(Size{1, 8, 2}, Size{1, 8, 2}));
  EXPECT_THAT(charge_for(among(whole_nodes(1), "n[0-1]")), FieldsAre(Size{1, 4, 0}, Size{1, 4, 0}));
  EXPECT_THAT(charge_for({{exclusive(some("node", {1, 99}))}}), FieldsAre(Size{1, 4, 0}, Size{4, 24, 4}));
}

TEST(Charge, OfSharedCoresCountsTheFewestNodes) {
  EXPECT_THAT(charge_for(shared_cores(9)), FieldsAre(Size{2, 9, 0}, Size{2, 9, 0}));
  EXPECT_EQ(charge_for(among(shared_cores(8), "n[0-1]")).most.nodes, 2);
  EXPECT_EQ(charge_for(shared_cores(5, 2)).most, (Size{1, 5, 2}));
}

TEST(Charge, OfARackCountsAllInIt) {
  const Demand rack = lasting(10, {{exclusive(some("rack", {1}, {some("node", {1})}))}});
  EXPECT_THAT(matcher_for(two_racks()).charge(rack), FieldsAre(Size{2, 16, 4}, Size{2, 16, 4}));
}

TEST(Charge, ADemandForTheSmallestNodesWaitsForThem) {
  EXPECT_EQ(charge_for(whole_nodes(2), true).most, (Size{2, 8, 0}));
  auto matcher = matcher_for(small_and_large());
  matcher.occupy(matcher.hosts("n0"), span(0, 100));
  EXPECT_EQ(matcher.match_earliest(Demands{{whole_nodes(2), {}, Seconds{10}, true}}, at(0)).value().start,
            at(100));
}

}  // namespace
}  // namespace tutti
