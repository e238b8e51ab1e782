#include "tests/core/match/fixtures.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

template <class Spec>
std::string error_for(const Spec& spec) {
  return test::input_error_of([&] { const ResourceGraph graph(spec); });
}

TEST(Graph, CountsAndNamesItsNodes) {
  const ResourceGraph graph(two_racks());
  EXPECT_EQ(graph.size(), (Size{4, 32, 8}));
  EXPECT_EQ(graph.hosts(), "n[0-3]");
  EXPECT_EQ(graph.topology().kinds.size(), 1);
}

TEST(Graph, MustBeATree) {
  auto graph = two_racks();
  graph.contains.emplace_back(1, 0);
  EXPECT_THAT(error_for(graph), testing::HasSubstr("cycle"));
  graph.contains.back() = {0, 2};
  EXPECT_THAT(error_for(graph), testing::HasSubstr("'ssd0' is contained in both 'c' and 'rack0'"));
}

TEST(Graph, MustHaveNodesOfDistinctRanks) {
  EXPECT_EQ(error_for(ClusterSpec{}), "the cluster has no nodes");
  auto cluster = uniform_cluster("n", 2, 1);
  cluster.nodes[1].rank = 0;
  EXPECT_THAT(error_for(cluster), testing::HasSubstr("repeated"));
}

}  // namespace
}  // namespace tutti
