#include "core/match/resource_graph.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tutti {

using namespace match;

ResourceGraph::ResourceGraph(const ClusterSpec& spec)
    : ResourceGraph(build_topology(spec), spec.lifetime, spec.partitions) {}

ResourceGraph::ResourceGraph(const GraphSpec& spec)
    : ResourceGraph(build_topology(spec), spec.lifetime, {}) {}

ResourceGraph::ResourceGraph(Topology topology, Interval lifetime, std::vector<PartitionSpec> partitions)
    : topology_(std::move(topology)),
      names_(topology_.nodes),
      lifetime_(lifetime),
      partitions_(std::move(partitions)),
      size_(topology_.outer.unit_tree.size),
      offered_(node_count()) {
  for (const Word& nodes : all_nodes()) size_ += size_of(nodes);
  if (partitions_.empty()) offered_.add(all_nodes());
  SearchBudget unlimited;
  for (const PartitionSpec& partition : partitions_)
    offered_ |= names_.among_ranks(partition.ranks, unlimited);
}

Size ResourceGraph::size_of(Word nodes) const {
  if (const auto& node = type(TypeId::node); node.least == node.most) {
    const std::int64_t count = std::popcount(nodes.bits);
    return {count, count * node.most.cores, count * node.most.gpus};
  }
  Size size;
  for (const Index node : nodes) size += unit_tree_of(node).size;
  return size;
}

std::optional<TypeId> ResourceGraph::find_type(std::string_view name) const {
  const auto found = std::ranges::find(topology_.types, name, &TypeInfo::name);
  if (found == topology_.types.end() || !(found->in_nodes || found->outside_nodes)) return std::nullopt;
  return static_cast<TypeId>(found - topology_.types.begin());
}

}  // namespace tutti
