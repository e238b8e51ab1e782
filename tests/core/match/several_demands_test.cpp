// Several demands of one job, matched together on one cluster.
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;

std::vector<std::string> hosts_at_zero(const Matcher& matcher, const Demands& demands) {
  std::vector<std::string> hosts;
  for (const auto& allocation : matcher.match_at(demands, at(0)).value_or(Match{}).allocations) {
    hosts.push_back(matcher.hostlist(allocation));
  }
  return hosts;
}

TEST(SeveralDemands, AConstrainedDemandDisplacesAChainOfOthers) {
  const auto matcher = matcher_for(uniform_cluster("n", 3, 1));
  const Demands demands{lasting(10, among(whole_nodes(1), "n[0-1]")),
                        lasting(10, among(whole_nodes(1), "n[1-2]")),
                        lasting(10, among(whole_nodes(1), "n0"))};
  EXPECT_THAT(hosts_at_zero(matcher, demands), ElementsAre("n1", "n2", "n0"));
}

TEST(SeveralDemands, WholeNodesLeaveRoomForConstrainedSharedCores) {
  const auto matcher = matcher_for(uniform_cluster("n", 3, 4));
  EXPECT_THAT(
      hosts_at_zero(matcher, {lasting(10, whole_nodes(2)), lasting(10, among(shared_cores(2), "n0"))}),
      ElementsAre("n[1-2]", "n0"));
}

TEST(SeveralDemands, StagesThatDoNotOverlapReuseNodes) {
  const auto matcher = matcher_for(uniform_cluster("n", 2, 4));
  EXPECT_THAT(hosts_at_zero(matcher, {lasting(10, whole_nodes(2)), lasting(10, shared_cores(8), 10)}),
              ElementsAre("n[0-1]", "n[0-1]"));
  EXPECT_TRUE(matcher.unsatisfiable(Demands{lasting(10, whole_nodes(2)), lasting(10, shared_cores(8), 9)}));
}

TEST(SeveralDemands, ARangeLeavesOtherDemandsTheirNodes) {
  const auto matcher = matcher_for(uniform_cluster("n", 4, 1));
  EXPECT_THAT(
      hosts_at_zero(matcher, {lasting(10, {{exclusive(some("node", {1, 4}))}}), lasting(10, whole_nodes(1))}),
      ElementsAre("n[0,2-3]", "n1"));
}

}  // namespace
}  // namespace tutti
