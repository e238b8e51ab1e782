// Converting allocations to names and back, and comparing them.
#include "core/model/error.hpp"
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

TEST(Allocation, HostsAndRanksCrossWords) {
  const auto matcher = matcher_for(uniform_cluster("n", 200, 1));
  const auto grant = matcher.describe(matcher.hosts("n[199,0-127,129]"));
  EXPECT_EQ(grant.hosts, "n[0-127,129,199]");
  EXPECT_EQ(matcher.ranks(grant.ranks), matcher.hosts(grant.hosts));
  EXPECT_THROW((void)matcher.hosts("n200"), InputError);
  EXPECT_THROW((void)matcher.ranks("200"), InputError);
}

TEST(Allocation, AWideNodeSpansSeveralWords) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 192, 8), MatchPolicy::tight);
  allocate(matcher, shared_cores(100));
  const auto grant = allocate(matcher, shared_cores(92, 4));
  EXPECT_THAT(grant.shares.at(0).units,
              testing::ElementsAre(GrantedUnits{"core", "100-191", 92}, GrantedUnits{"gpu", "0-3", 4}));
  EXPECT_FALSE(fits_now(matcher, shared_cores(1)));
}

TEST(Allocation, ResolvesFromItsGrant) {
  auto matcher = matcher_for(two_racks());
  const ResourceRequest request{{exclusive(some("rack", {1})), some("ssd", {1}), some("socket", {1}),
                                 some("slot", {5}, {some("core", {1})})}};
  const auto allocation = matcher.match_at(Demands{lasting(10, request)}, at(0)).value().allocations.at(0);
  EXPECT_EQ(matcher.resolve(matcher.describe(allocation)), allocation);
  EXPECT_EQ(matcher.resolve(matcher.describe(matcher.everything())), matcher.everything());
}

TEST(Allocation, IsFoundByNameAfterTheClusterChanges) {
  auto before = matcher_for(uniform_cluster("n", 3, 4));
  const auto grant = allocate(before, among(shared_cores(4), "n2"));
  auto cluster = uniform_cluster("n", 3, 4);
  cluster.nodes.erase(cluster.nodes.begin());
  const auto after = matcher_for(cluster);
  EXPECT_EQ(after.describe(after.resolve(grant).value()), grant);
  EXPECT_FALSE(matcher_for(uniform_cluster("n", 2, 4)).resolve(grant));
  EXPECT_FALSE(matcher_for(uniform_cluster("n", 3, 3)).resolve(grant));
}

TEST(Allocation, IsFoundByRankWhereNamesRepeat) {
  auto cluster = uniform_cluster("n", 3, 1);
  for (auto& node : cluster.nodes) node.host = "vm";
  const auto matcher = matcher_for(cluster);
  const auto grant = matcher.describe(matcher.ranks("1-2"));
  EXPECT_EQ(grant.hosts, "vm,vm");
  EXPECT_EQ(matcher.resolve(grant), matcher.ranks("1-2"));
}

TEST(Allocation, OverlapsOnlyWhereBothCannotBeHad) {
  const auto matcher = matcher_for(small_and_large());
  const auto share = [&](const GrantedUnits& units) {
    return matcher.resolve({.shares = {{"n0", "0", false, {units}}}}).value();
  };
  EXPECT_TRUE(matcher.overlap(share({"core", "0-1", 2}), share({"core", "1", 1})));
  EXPECT_FALSE(matcher.overlap(share({"core", "0-1", 2}), share({"core", "2", 1})));
  EXPECT_TRUE(matcher.overlap(share({"core", "0", 1}), matcher.hosts("n[0-1]")));
  EXPECT_FALSE(matcher.overlap(matcher.hosts("n1"), share({"core", "0", 1})));
  EXPECT_TRUE(matcher.overlap(share({"memory", "", 600}), share({"memory", "", 401})));
  EXPECT_FALSE(matcher.overlap(share({"memory", "", 600}), share({"memory", "", 400})));
}

TEST(Allocation, IsOfUseOnlyToDemandsThatItsNodesSuit) {
  const auto matcher = matcher_for(small_and_large());
  const Demand gpus = lasting(10, shared_cores(1, 1));
  EXPECT_FALSE(matcher.usable_by(gpus)(matcher.hosts("n[0-1]")));
  EXPECT_TRUE(matcher.usable_by(gpus)(matcher.hosts("n[1-2]")));
}

TEST(Allocation, ASubsetHasOnlyWhatWasTaken) {
  const auto matcher = matcher_for(small_and_large());
  const ResourceRequest request{
      {exclusive(some("node", {1})), some("slot", {1}, {some("core", {2}), some("gpu", {1})})}};
  const auto found = matcher.match_at(Demands{lasting(10, request)}, at(0)).value();
  EXPECT_THAT(matcher.subset(found.allocations.at(0)).nodes,
              testing::ElementsAre(NodeSpec{"n0", 0, 0, "0-3", "", 1000},
                                   NodeSpec{"n2", 2, 0, "0-1", "0", 0, {"ib"}}));
}

}  // namespace
}  // namespace tutti
