#include "broker/daemon/request_queue.hpp"

#include <gtest/gtest.h>

namespace tutti::broker {
namespace {

// A request is named by its route, whose first letter is its user.
void push_all(RequestQueue& queue, std::initializer_list<const char*> routes) {
  for (const auto* route : routes) ASSERT_TRUE(queue.push({.key = {route[0]}, .route = route}));
}

// A request of the user "a" takes `cost_of_a`, and any other 1 ms.
std::string serve_all(RequestQueue& queue, Millis cost_of_a = Millis{1}) {
  std::string order;
  while (const auto queued = queue.pop()) {
    order += queued->route;
    queue.charge(queued->key, queued->key == "a" ? cost_of_a : Millis{1});
  }
  return order;
}

TEST(RequestQueue, TakesUsersInTurnAndEachOnesRequestsInOrder) {
  RequestQueue queue;
  push_all(queue, {"a1", "a2", "a3", "b1", "c1", "c2"});
  EXPECT_EQ(serve_all(queue), "a1b1c1a2c2a3");
}

TEST(RequestQueue, GivesUsersEqualTimeRatherThanEqualTurns) {
  RequestQueue queue;
  push_all(queue, {"a1", "a2", "b1", "b2", "b3", "b4"});
  EXPECT_EQ(serve_all(queue, Millis{3}), "a1b1b2b3a2b4");
}

TEST(RequestQueue, RemembersACostlyRequestOnlyWhileOthersWait) {
  RequestQueue queue;
  push_all(queue, {"a1", "b1", "b2", "b3"});
  queue.charge(queue.pop()->key, Seconds{1});
  EXPECT_EQ(queue.pop()->route, "b1");
  push_all(queue, {"a2"});
  EXPECT_EQ(serve_all(queue, Seconds{1}), "b2b3a2");
  push_all(queue, {"a3", "b4"});
  EXPECT_EQ(serve_all(queue), "a3b4");
}

TEST(RequestQueue, HoldsBackOnlyAUserWhoIsPausedOrHasRepliesWaiting) {
  RequestQueue queue;
  push_all(queue, {"a1", "b1", "c1"});
  queue.push_reply({.key = "a", .route = "a0"});
  queue.set_paused("b", true);
  EXPECT_EQ(serve_all(queue), "c1");
  EXPECT_TRUE(queue.has_work());
  EXPECT_EQ(queue.pop_reply()->route, "a0");
  EXPECT_EQ(serve_all(queue), "a1");
  EXPECT_FALSE(queue.has_work());
  queue.set_paused("b", false);
  EXPECT_EQ(serve_all(queue), "b1");
}

TEST(RequestQueue, BoundsEachUserAlone) {
  RequestQueue queue;
  for (std::size_t count = 0; count < RequestQueue::max_requests; ++count)
    ASSERT_TRUE(queue.push({.key = "many"}));
  EXPECT_FALSE(queue.push({.key = "many"}));
  EXPECT_TRUE(queue.push({.key = "large", .bytes = std::string(RequestQueue::max_bytes, 'x')}));
  EXPECT_FALSE(queue.push({.key = "large"}));
  EXPECT_TRUE(queue.push({.key = "quiet"}));
}

}  // namespace
}  // namespace tutti::broker
