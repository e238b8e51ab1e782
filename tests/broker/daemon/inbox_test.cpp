#include "broker/daemon/inbox.hpp"

#include <gtest/gtest.h>

namespace tutti::broker {
namespace {

TEST(Inbox, TakesSendersInTurnAndEachOnesLettersInOrder) {
  Inbox inbox;
  for (const auto* route : {"a1", "a2", "a3", "b1", "c1", "c2"})
    ASSERT_TRUE(inbox.push({.key = {route[0]}, .route = route}));
  std::string order;
  while (!inbox.empty()) order += inbox.pop().route;
  EXPECT_EQ(order, "a1b1c1a2c2a3");
}

TEST(Inbox, BoundsEachSenderAlone) {
  Inbox inbox;
  for (std::size_t count = 0; count < Inbox::most_letters; ++count) ASSERT_TRUE(inbox.push({.key = "many"}));
  EXPECT_FALSE(inbox.push({.key = "many"}));
  EXPECT_TRUE(inbox.push({.key = "large", .bytes = Inbox::most_bytes}));
  EXPECT_FALSE(inbox.push({.key = "large"}));
  EXPECT_TRUE(inbox.push({.key = "quiet"}));
}

}  // namespace
}  // namespace tutti::broker
