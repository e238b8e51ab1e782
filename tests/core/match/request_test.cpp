// Which resources each form of request takes, and how the match policies choose among them.
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;

TEST(Rules, LevelsMayBeLeftOut) {
  auto matcher = matcher_for(two_racks());
  const auto grant = allocate(matcher, {{some("node", {1}, {some("slot", {1}, {some("core", {6})})})}});
  EXPECT_EQ(grant.hosts, "n0");
  EXPECT_THAT(grant.shares.at(0).units, ElementsAre(GrantedUnits{"core", "0-5", 6}));
}

TEST(Rules, ASlotLiesWithinOneNode) {
  auto matcher = matcher_for(two_racks());
  EXPECT_FALSE(fits_now(matcher, {{some("slot", {1}, {some("core", {9})})}}));
  EXPECT_EQ(allocate(matcher, {{some("slot", {3}, {some("core", {5})})}}).hosts, "n[0-2]");
}

TEST(Rules, WhatIsInASlotIsTakenWithAllBeneathIt) {
  auto matcher = matcher_for(two_racks());
  const auto grant = allocate(matcher, {{some("slot", {1}, {some("socket", {1}, {some("core", {1})})})}});
  EXPECT_EQ(grant.size, (Size{1, 4, 1}));
  EXPECT_TRUE(allocate(matcher, {{some("slot", {2}, {some("node", {1})})}}).shares.at(0).whole);
}

TEST(Rules, WhatIsAboveASlotIsShared) {
  auto matcher = matcher_for(two_racks());
  const ResourceRequest request{
      {some("node", {2}, {some("socket", {1}, {some("slot", {1}, {some("core", {3})})})})}};
  EXPECT_EQ(allocate(matcher, request).shares.at(0).units.at(0).ids, "0-2");
  const auto second = allocate(matcher, request);
  EXPECT_EQ(second.hosts, "n[0-1]");
  EXPECT_EQ(second.shares.at(0).units.at(0).ids, "4-6");
}

TEST(Rules, AnExclusiveRackNeedsAllBeneathItUnused) {
  auto matcher = matcher_for(two_racks());
  const ResourceRequest rack{{exclusive(some("rack", {1}, {some("node", {1})}))}};
  allocate(matcher, shared_cores(1));
  const auto grant = allocate(matcher, rack);
  EXPECT_EQ(grant.hosts, "n[2-3]");
  EXPECT_THAT(grant.paths, ElementsAre("/c/rack1"));
  EXPECT_FALSE(fits_now(matcher, rack));
  EXPECT_FALSE(fits_now(matcher, {{some("ssd", {201})}}));
}

TEST(Rules, NodesUnderOneRackComeFromOneRack) {
  auto matcher = matcher_for(two_racks());
  allocate(matcher, whole_nodes(1));
  EXPECT_EQ(allocate(matcher, {{some("rack", {1}, {some("slot", {2}, {some("node", {1})})})}}).hosts,
            "n[2-3]");
}

TEST(Rules, ASlotKeepsANodeAndItsStorageInOneRack) {
  auto matcher = matcher_for(two_racks());
  allocate(matcher, {{some("ssd", {200})}});
  const auto grant = allocate(matcher, {{some("slot", {1}, {some("node", {1}), some("ssd", {1})})}});
  EXPECT_EQ(grant.hosts, "n2");
  EXPECT_THAT(grant.paths, ElementsAre("/c/rack1/ssd0"));
}

TEST(Rules, APoolVertexIsTakenWhole) {
  auto matcher = matcher_for(two_racks());
  const auto grant = allocate(matcher, {{some("slot", {2}, {some("memory", {9})})}});
  EXPECT_THAT(grant.shares.at(0).units, ElementsAre(GrantedUnits{"memory", "0-3", 32}));
}

TEST(Rules, AmountsAreConvertedToThePoolsUnit) {
  const auto matcher = matcher_for(two_racks());
  EXPECT_TRUE(fits_now(matcher, whole_nodes(4, {.memory_mb = 32'768})));
  EXPECT_FALSE(fits_now(matcher, whole_nodes(1, {.memory_mb = 32'769})));
}

TEST(Rules, AFlatClustersMemoryIsDivisible) {
  auto matcher = matcher_for(small_and_large());
  const auto request = among({{some("slot", {1}, {some("core", {1}), some("memory", {400})})}}, "n0");
  EXPECT_THAT(allocate(matcher, request).shares.at(0).units,
              ElementsAre(GrantedUnits{"core", "0", 1}, GrantedUnits{"memory", "", 400}));
  allocate(matcher, request);
  EXPECT_EQ(matcher.match_earliest(Demands{lasting(10, request)}, at(0)).value().start, at(100));
}

TEST(Rules, AGpuCanBeHadOnANodeWithNoCoreLeft) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 2, 1));
  allocate(matcher, shared_cores(2));
  EXPECT_EQ(allocate(matcher, {{some("slot", {1}, {some("gpu", {1})})}}).size, (Size{1, 0, 1}));
}

TEST(Rules, SiblingsOfOneTypeAddUp) {
  auto matcher = matcher_for(two_racks());
  const auto grant =
      allocate(matcher, {{some("slot", {1}, {some("core", {1}), some("socket", {1}), some("core", {2})})}});
  EXPECT_EQ(grant.size, (Size{1, 7, 1}));
}

TEST(Rules, ARangeTakesTheMostThatItsStepsAllow) {
  const auto taken = [](Count count) {
    auto matcher = matcher_for(uniform_cluster("n", 70, 1));
    return allocate(matcher, {{exclusive(some("node", count))}}).size.nodes;
  };
  EXPECT_EQ(taken({1, 1000}), 70);
  EXPECT_EQ(taken({1, 20}), 20);
  EXPECT_EQ(taken({2, 1000, CountOperator::add, 10}), 62);
  EXPECT_EQ(taken({3, 1000, CountOperator::multiply, 2}), 48);
  EXPECT_EQ(taken({2, 1000, CountOperator::power, 2}), 16);
}

TEST(Rules, ARangeStartsWhenItsMinimumFits) {
  auto matcher = matcher_for(uniform_cluster("n", 4, 1));
  matcher.occupy(matcher.hosts("n[0-1]"), span(0, 100));
  matcher.occupy(matcher.hosts("n2"), span(0, 50));
  const auto found =
      matcher.match_earliest(Demands{lasting(10, {{exclusive(some("node", {2, 4}))}})}, at(0)).value();
  EXPECT_EQ(found.start, at(50));
  EXPECT_EQ(matcher.hostlist(found.allocations.at(0)), "n[2-3]");
}

TEST(Rules, ARangeLeavesEveryOtherCountItsMinimum) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 8, 2));
  const auto grant = allocate(matcher, {{some("slot", {2}, {some("core", {1, 99}), some("gpu", {1, 99})})}});
  EXPECT_EQ(grant.size, (Size{1, 8, 2}));
}

TEST(Rules, ConstraintsCombine) {
  using Op = Constraint::Op;
  const auto admitted = [](Constraint constraint) {
    auto matcher = matcher_for(small_and_large());
    return allocate(matcher, {{exclusive(some("node", {1, 4}))}, std::move(constraint)}).hosts;
  };
  const Constraint ib{Op::properties, {"ib"}};
  const Constraint odd{Op::ranks, {"1", "3-99"}};
  EXPECT_EQ(admitted({Op::properties, {"^ib"}}), "n[0-1]");
  EXPECT_EQ(admitted({Op::hostlist, {"n0", "n[3-9]"}}), "n[0,3]");
  EXPECT_EQ(admitted({Op::all, {}, {ib, odd}}), "n3");
  EXPECT_EQ(admitted({Op::any, {}, {ib, odd}}), "n[1-3]");
  EXPECT_EQ(admitted({Op::negate, {}, {odd}}), "n[0,2]");
  EXPECT_EQ(admitted({Op::any}), "n[0-3]");
}

TEST(Rules, SharedCoresStayWithinAPartitionsLimitOnNodes) {
  auto matcher = matcher_for(small_and_large());
  auto request = shared_cores(6);
  request.partition = "debug";
  EXPECT_EQ(allocate(matcher, request).hosts, "n2");
  EXPECT_EQ(allocate(matcher, request).hosts, "n3");
  EXPECT_FALSE(fits_now(matcher, request));
}

TEST(Policy, TightFillsAnExactGapAndLowDoesNotLook) {
  for (const auto& request : {whole_nodes(1), shared_cores(2), ResourceRequest{{some("socket", {1})}}}) {
    const auto chosen = [&](MatchPolicy policy) {
      auto matcher = matcher_for(two_racks(), policy);
      matcher.occupy(matcher.hosts("n[1-3]"), span(0, 100));
      matcher.occupy(matcher.hosts("n[2-3]"), span(150, 200));
      return matcher.hostlist(
          matcher.match_at(Demands{lasting(50, request)}, at(100)).value().allocations.at(0));
    };
    EXPECT_EQ(chosen(MatchPolicy::low), "n0");
    EXPECT_EQ(chosen(MatchPolicy::tight), "n2");
  }
}

TEST(Policy, TightChoosesAmongTheCoresOfANode) {
  auto matcher = matcher_for(uniform_cluster("n", 1, 4), MatchPolicy::tight);
  matcher.occupy(matcher.resolve({.shares = {{"n0", "0", false, {{"core", "2-3", 2}}}}}).value(),
                 span(100, 200));
  EXPECT_EQ(allocate(matcher, shared_cores(3)).shares.at(0).units.at(0).ids, "0,2-3");
}

TEST(Policy, TightDoesNotCountIdleTimeThatHasPassed) {
  auto matcher = matcher_for(uniform_cluster("n", 2, 1), MatchPolicy::tight);
  matcher.occupy(matcher.hosts("n1"), span(0, 90));
  const auto chosen = [&] {
    return matcher.hostlist(
        matcher.match_at(Demands{lasting(5, whole_nodes(1))}, at(100)).value().allocations.at(0));
  };
  EXPECT_EQ(chosen(), "n1");
  matcher.forget_before(at(100));
  EXPECT_EQ(chosen(), "n0");
}

}  // namespace
}  // namespace tutti
