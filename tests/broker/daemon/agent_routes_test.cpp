#include "broker/daemon/agent_routes.hpp"

#include <gtest/gtest.h>

#include <set>

namespace tutti::broker {
namespace {

// The agent on the connection "first" has the session 7.
class AgentsWithOneKey : public testing::Test {
 protected:
  AgentsWithOneKey() { EXPECT_TRUE(hello("first", 100) && heartbeat("first", 7)); }

  bool hello(std::string_view route, std::uint64_t nonce) {
    return routes.admit("alpha", route, {.messages = {peer::Hello{nonce}}}, now);
  }
  bool heartbeat(std::string_view route, std::uint64_t session) {
    return routes.admit("alpha", route, {.session = session}, now);
  }

  Timing timing;
  Instant now{Seconds{1000}};
  std::set<std::string_view> closed;
  AgentRoutes routes{timing, [this](std::string_view route) { return !closed.contains(route); }};
};

TEST_F(AgentsWithOneKey, TheSecondIsRefusedForAsLongAsTheFirstIsHeard) {
  for (int beats = 0; beats < 10; ++beats) {
    now += Seconds{4};
    EXPECT_FALSE(hello("second", 200));
    EXPECT_FALSE(heartbeat("second", 6));
    EXPECT_EQ(routes.route_of("alpha"), "first");
    EXPECT_TRUE(heartbeat("first", 7));
  }
}

TEST_F(AgentsWithOneKey, ARestartedAgentGetsInAtOnceAndAheadOfOneThatWasRefused) {
  EXPECT_FALSE(hello("second", 200));
  closed.insert("first");
  EXPECT_FALSE(hello("second, redialled", 200));
  EXPECT_TRUE(hello("restarted", 300));
  EXPECT_EQ(routes.route_of("alpha"), "restarted");
}

TEST_F(AgentsWithOneKey, ASessionMovesToANewConnectionAtOnce) {
  EXPECT_TRUE(heartbeat("reconnected", 7));
  EXPECT_EQ(routes.route_of("alpha"), "reconnected");
}

TEST_F(AgentsWithOneKey, AConnectionThatIsOpenButSilentKeepsNobodyOut) {
  EXPECT_FALSE(hello("rebooted", 200));
  now += timing.down_after;
  EXPECT_TRUE(hello("rebooted", 200));
}

}  // namespace
}  // namespace tutti::broker
