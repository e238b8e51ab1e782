#include "broker/clusters/lineage.hpp"

#include <gtest/gtest.h>

namespace tutti::broker {
namespace {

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
