#include "broker/daemon/request_queue.hpp"

#include <gtest/gtest.h>

namespace tutti::broker {
namespace {

TEST(RequestQueue, TakesSendersInTurnAndEachOnesRequestsInOrder) {
  RequestQueue queue;
  for (const auto* route : {"a1", "a2", "a3", "b1", "c1", "c2"})
    ASSERT_TRUE(queue.push({.key = {route[0]}, .route = route}));
  std::string order;
  while (!queue.empty()) order += queue.pop().route;
  EXPECT_EQ(order, "a1b1c1a2c2a3");
}

TEST(RequestQueue, BoundsEachSenderAlone) {
  RequestQueue queue;
  for (std::size_t count = 0; count < RequestQueue::max_requests; ++count)
    ASSERT_TRUE(queue.push({.key = "many"}));
  EXPECT_FALSE(queue.push({.key = "many"}));
  EXPECT_TRUE(queue.push({.key = "large", .bytes = RequestQueue::max_bytes}));
  EXPECT_FALSE(queue.push({.key = "large"}));
  EXPECT_TRUE(queue.push({.key = "quiet"}));
}

}  // namespace
}  // namespace tutti::broker
