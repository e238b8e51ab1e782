#include "broker/clusters/store_history.hpp"

#include <gtest/gtest.h>

namespace tutti::broker {
namespace {

TEST(StoreHistory, TellsALostPastFromAnotherStore) {
  using enum StoreHistory::Relation;
  StoreHistory history;
  history.begin_run(10, 0);
  history.begin_run(20, 5);
  const auto store = history.current().store;
  EXPECT_EQ(history.relation_to({store, 10, 5}, "alpha"), known);
  EXPECT_EQ(history.relation_to({store, 10, 6}, "alpha"), lost);
  EXPECT_EQ(history.relation_to({store, 15, 1}, "alpha"), lost);
  EXPECT_EQ(history.relation_to({store + 1, 10, 1}, "alpha"), foreign);
}

}  // namespace
}  // namespace tutti::broker
