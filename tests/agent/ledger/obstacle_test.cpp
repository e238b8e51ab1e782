// The broker puts a part's name in front of an obstacle's text if Answer::blames_a_demand() says so. These
// tests keep that function in step with the texts that the ledger writes.
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "core/protocol/planning.hpp"
#include "tests/agent/ledger/ledger_fixture.hpp"

namespace tutti::agent {
namespace {

struct ClosedPartitionRules final : SiteRules {
  [[nodiscard]] RuleVerdict check_part(const std::string& /*account*/, const Demand& /*demand*/,
                                       Size /*size*/) const override {
    return {.closed = "partition main is in the state DOWN"};
  }
};

class ObstacleTest : public LedgerTest {
 protected:
  // Asks when the user could have this many nodes for 100 s.
  peer::Answer probe(std::int64_t nodes, std::string user = "alice") {
    deliver(peer::Probe{
        .user = std::move(user),
        .duration = 100s,
        .explain = true,
        .questions = {{.demands = {{whole_nodes(nodes), 0s, 100s}}, .from = origin, .limit = 1}}});
    return sent_message<peer::Offer>().answers.at(0);
  }

  // Every text without a subject begins with its verb, as in "needs 3 nodes".
  static void expect_obstacle(const peer::Answer& answer, ReasonCode code, bool blames_a_demand) {
    ASSERT_TRUE(answer.obstacle);
    const std::string& text = answer.obstacle->text;
    EXPECT_EQ(answer.obstacle->code.word(), to_word(code)) << text;
    EXPECT_EQ(answer.blames_a_demand(), blames_a_demand) << text;
    EXPECT_EQ(text.starts_with("needs "), blames_a_demand) << text;
  }
};

TEST_F(ObstacleTest, AnAnswerWithoutAnObstacleBlamesNoDemand) {
  const peer::Answer answer = probe(2);
  EXPECT_FALSE(answer.obstacle);
  EXPECT_FALSE(answer.blames_a_demand());
}

TEST_F(ObstacleTest, BeingTooBigBlamesTheDemand) { expect_obstacle(probe(3), ReasonCode::too_big, true); }

TEST_F(ObstacleTest, BusyResourcesBlameTheDemand) {
  commit(booking_request(key(1), 1, 0s));
  expect_obstacle(probe(2), ReasonCode::resources, true);
}

TEST_F(ObstacleTest, ADrainedNodeBlamesTheDemand) {
  deliver(peer::Relay{.request = client::Drain{.hosts = "n0"}});
  expect_obstacle(probe(2), ReasonCode::drained, true);
}

TEST_F(ObstacleTest, ASiteLimitThatCanNeverBeMetBlamesTheDemand) {
  for (const SiteLimits& limits : {SiteLimits{.nodes = 1}, SiteLimits{.duration = 60s}}) {
    settings.limits = limits;
    restart();
    expect_obstacle(probe(2), ReasonCode::site_limit, true);
  }
}

TEST_F(ObstacleTest, AClosedClusterBlamesNoDemand) {
  view.rules = std::make_shared<ClosedPartitionRules>();
  restart();
  expect_obstacle(probe(1), ReasonCode::drained, false);
}

TEST_F(ObstacleTest, AnUnknownUserBlamesNoDemand) {
  expect_obstacle(probe(1, "bob"), ReasonCode::user_refused, false);
}

TEST_F(ObstacleTest, ANodeLimitThatOtherJobsHaveReachedBlamesNoDemand) {
  settings.limits.nodes = 1;
  restart();
  commit(booking_request(key(1), 1, 0s));
  expect_obstacle(probe(1), ReasonCode::site_limit, false);
}

TEST_F(ObstacleTest, TheLimitOnLeadTimeBlamesNoDemand) {
  settings.limits.lead_time = 50s;
  restart();
  commit(booking_request(key(1), 2, 0s));
  const peer::Answer answer = probe(1);
  expect_obstacle(answer, ReasonCode::site_limit, false);
  EXPECT_EQ(answer.obstacle.value().ask_again, origin + 50s);
}

}  // namespace
}  // namespace tutti::agent
