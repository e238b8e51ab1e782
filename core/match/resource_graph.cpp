#include "core/match/resource_graph.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tutti {

using namespace match;

ResourceGraph::ResourceGraph(const ClusterSpec& spec)
    : ResourceGraph(lay_out(spec), spec.lifetime, spec.partitions) {}

ResourceGraph::ResourceGraph(const GraphSpec& spec) : ResourceGraph(lay_out(spec), spec.lifetime, {}) {}

ResourceGraph::ResourceGraph(Layout layout, Interval lifetime, std::vector<PartitionSpec> partitions)
    : layout_(std::move(layout)),
      names_(layout_.nodes),
      lifetime_(lifetime),
      partitions_(std::move(partitions)),
      size_(layout_.frame.shape.size) {
  for (const Word& nodes : all_nodes()) size_ += size_of(nodes);
}

Size ResourceGraph::size_of(Word nodes) const {
  if (const auto& node = type(TypeId::node); node.least == node.most) {
    const std::int64_t count = std::popcount(nodes.bits);
    return {count, count * node.most.cores, count * node.most.gpus};
  }
  Size size;
  for (const Index node : nodes) size += shape_of(node).size;
  return size;
}

std::optional<TypeId> ResourceGraph::find_type(std::string_view name) const {
  const auto found = std::ranges::find(layout_.types, name, &TypeInfo::name);
  if (found == layout_.types.end() || !(found->in_nodes || found->in_frame)) return std::nullopt;
  return static_cast<TypeId>(found - layout_.types.begin());
}

}  // namespace tutti
