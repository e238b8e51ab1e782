// Cores on shared nodes must not be spread over more nodes than a site allows.
#include "tests/agent/ledger/ledger_fixture.hpp"

namespace tutti::agent {
namespace {

struct QosOfTwoNodes final : SiteRules {
  [[nodiscard]] RuleVerdict check_part(const std::string& /*account*/, const Demand& /*demand*/,
                                       Size size) const override {
    return size.nodes > 2 ? RuleVerdict{.refusal = "needs more nodes than its QOS allows"} : RuleVerdict{};
  }
};

class NodeLimitTest : public LedgerTest {
 protected:
  // When 8 cores could start, if half of each of four nodes is taken for 100 s.
  Time start_of_eight_cores() {
    view.graph = std::make_shared<ResourceGraph>(uniform_cluster("n", 4, 4));
    restart();
    for (std::int64_t node = 0; node < 4; ++node) {
      peer::BookingRequest half = booking_request(key(node + 1), 1, 0s);
      half.demands[0].request = shared_cores(2);
      constrain(half.demands[0].request, {Constraint::Op::ranks, {std::to_string(node)}});
      commit(half);
    }
    deliver(
        peer::Probe{.user = "alice",
                    .duration = 100s,
                    .questions = {{.demands = {{shared_cores(8), 0s, 100s}}, .from = origin, .limit = 1}}});
    return sent_message<peer::Offer>().answers.at(0).page.windows.at(0).start;
  }
};

TEST_F(NodeLimitTest, WithNoLimitCoresGoAnywhere) { EXPECT_EQ(start_of_eight_cores(), origin); }

TEST_F(NodeLimitTest, CoresKeepToTheBatchSystemsLimit) {
  view.rules = std::make_shared<QosOfTwoNodes>();
  EXPECT_EQ(start_of_eight_cores(), origin + 100s);
}

TEST_F(NodeLimitTest, CoresKeepToTheirChargeUnderTheAgentsOwnLimit) {
  settings.limits.nodes = 6;
  EXPECT_EQ(start_of_eight_cores(), origin + 100s);
}

}  // namespace
}  // namespace tutti::agent
