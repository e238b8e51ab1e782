// What scripts take of clusters that a slurm.conf describes. tests/differential checks the same against
// Slurm.
#include <gmock/gmock.h>

#include "core/formats/slurm_conf.hpp"
#include "core/match/matcher.hpp"
#include "core/match/task_fitting.hpp"
#include "tests/core/formats/read_script.hpp"

namespace tutti {
namespace {

constexpr const char* threaded_nodes =
    "NodeName=n[1-4] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000 Gres=gpu:2,nvme:400\n";

class FittedScript : public testing::Test {
 protected:
  void use(const std::string& conf) {
    matcher.emplace(std::make_shared<ResourceGraph>(read_slurm_conf(conf, "slurm.conf", {})));
  }

  Demand fitted(const std::string& options) {
    if (!matcher) use(threaded_nodes);
    Demand demand{.request = test::ReadScript("#SBATCH " + options).part().request, .length = Seconds{60}};
    EXPECT_EQ(match::fit_tasks(matcher->graph(), rules, demand, matcher->budget()), std::nullopt);
    return demand;
  }

  std::string shape(const std::string& options) { return test::shape_of(fitted(options).request.resources); }

  // Books the script at time 0. Returns its hosts, or else what is short.
  std::string book(const std::string& options) {
    const std::array demands{fitted(options)};
    if (const auto never_fits = matcher->unsatisfiable(demands)) return never_fits->text;
    const auto match = matcher->match_at(demands, {});
    if (!match) return matcher->shortfall_at(demands, {}).text;
    const Allocation& allocation = match->allocations.front();
    const Grant grant = matcher->describe(allocation);
    EXPECT_EQ(matcher->resolve(grant), allocation);
    matcher->occupy(allocation, demands[0].interval_at({}));
    return grant.hosts;
  }

  AllocationRules rules;
  std::optional<Matcher> matcher;
};

TEST_F(FittedScript, CpusAreHardwareThreads) {
  EXPECT_EQ(shape("-N1 --ntasks-per-node=4 -c2"), "node=1(core=4)");
  EXPECT_EQ(shape("-n3"), "node=1(core=2)");
  EXPECT_EQ(shape("-n3 --hint=nomultithread"), "node=1(core=3)");
  EXPECT_EQ(shape("-n3 --ntasks-per-core=1"), "node=1(core=3)");
  EXPECT_EQ(shape("-n30 --overcommit"), "node=1(core=1)");
}

TEST_F(FittedScript, TakesAsFewNodesAsHoldIt) {
  EXPECT_EQ(shape("-n 24 --exclusive"), "node!=3(core=4)");
  EXPECT_EQ(shape("-n 3 --gpus-per-task=2"), "node=3(core=1 gpu=2)");
  EXPECT_EQ(shape("-n 4 --mem-per-cpu=3000"), "node=2(core=1 memory=6000)");
  EXPECT_EQ(fitted("-N 1-4 -n 16").request.resources.at(0).count, (Count{2, 4}));
  EXPECT_EQ(book("-n 33"), "needs 17 cores, and 16 exist");
}

TEST_F(FittedScript, GetsTheSitesDefaultsAndItsRuleOnSharing) {
  rules = {.counts_memory = true, .def_mem_per_cpu = 100};
  EXPECT_EQ(shape("-n1"), "node=1(core=1 memory=200)");
  EXPECT_EQ(shape("-N1 --exclusive --mem-per-cpu=900M"), "node!=1(core=1 memory=7200)");
  rules.max_mem_per_cpu = 1000;
  EXPECT_EQ(shape("--mem=5000"), "node=1(core=3 memory=5000)");
  rules = {.exclusive = true};
  EXPECT_EQ(shape("-n1"), "node!=1(core=1)");
}

TEST_F(FittedScript, AllowsForTasksThatTheSiteSpreadsUnevenlyAndIsChargedWhatItAsks) {
  rules.spreads_tasks = true;
  const Demand bounded = fitted("-N2 -n4 -c2");
  EXPECT_EQ(test::shape_of(bounded.request.resources), "node=2(core=3)");
  EXPECT_EQ(bounded.shares_nodes, true);
  EXPECT_EQ(matcher->charge(bounded).most, (Size{2, 4, 0}));
  EXPECT_EQ(fitted("-N2 -n6 -c2").shares_nodes, false);
}

TEST_F(FittedScript, AJobThatSharesNoNodeNeedsIdleOnes) {
  EXPECT_EQ(book("-w n1"), "n1");
  EXPECT_EQ(book("--exclusive=user"), "n2");
}

TEST_F(FittedScript, AGpusTypeChoosesTheNodeAndTheGpu) {
  use("NodeName=v CPUs=8 Gres=gpu:v100:2\nNodeName=mig CPUs=8 Gres=gpu:1g.5gb:2,gpu:A100:1");
  EXPECT_EQ(book("--gres=gpu:a100:1"), "mig");
  EXPECT_THAT(book("--gres=gpu:a100:1"), testing::HasSubstr("1 a100 GPU), and 0 are free"));
  EXPECT_EQ(book("--gres=gpu:1g.5gb:2"), "mig");
  EXPECT_EQ(book("--gres=gpu:2"), "v");
  EXPECT_EQ(book("--gres=gpu:h100:1"),
            "needs GPUs of type 'h100', and the cluster has only v100, 1g.5gb, a100");
}

TEST_F(FittedScript, AGpuIsUsedWholeOrInShards) {
  use("NodeName=n CPUs=8 Gres=gpu:2,shard:8");
  EXPECT_EQ(book("--gres=shard:3"), "n");
  EXPECT_EQ(book("--gres=gpu:1"), "n");
  EXPECT_THAT(book("--gres=gpu:1"), testing::HasSubstr("0 are free"));
  EXPECT_THAT(book("--gres=shard:2"), testing::HasSubstr("0 are free"));
  EXPECT_EQ(book("--gres=shard:1"), "n");
}

TEST_F(FittedScript, GenericResourcesAndLicencesAreCalendars) {
  use(std::string(threaded_nodes) + "Licenses=qpu:1,solver:1000000");
  EXPECT_EQ(book("--gres=nvme:300 -L qpu,solver:999999"), "n1");
  EXPECT_EQ(book("--gres=nvme:300"), "n2");
  EXPECT_EQ(book("--gres=nvme:401"), "needs 401 of nvme in one node, and no node has more than 400");
  EXPECT_EQ(book("-L solver:2"), "needs 2 solver licences, and 1 is free");
  EXPECT_EQ(book("-L abaqus"), "needs the licence 'abaqus', and the cluster has none of that name");
  const WindowPage page = matcher->windows(std::array{fitted("-L qpu")}, Seconds{60}, {}, 5);
  EXPECT_THAT(page.windows, testing::ElementsAre(Window{Time{Seconds{60}}, never}));
  EXPECT_TRUE(page.exact);
}

TEST_F(FittedScript, ANodeInNoPartitionCountsButGetsNoJob) {
  use("NodeName=front,w1 CPUs=1\nPartitionName=work Nodes=w1");
  EXPECT_EQ(matcher->graph().size().nodes, 2);
  EXPECT_EQ(book("-N2"), "needs 2 nodes in the cluster's partitions, and 1 exists");
  EXPECT_EQ(book("-N1"), "w1");
}

TEST_F(FittedScript, AListOfCountsGrowsOnlyToOneOfThem) {
  use(threaded_nodes);
  const Resource nodes{
      .type = "node", .count = {1, 8, CountOperator::add, 7}, .exclusive = true, .counts = {1, 3, 8}};
  const auto match = matcher->match_at(std::array{Demand{.request = {{nodes}}, .length = Seconds{1}}}, {});
  EXPECT_EQ(matcher->hostlist(match->allocations.at(0)), "n[1-3]");
}

}  // namespace
}  // namespace tutti
