// What a cluster has, and what contains what. It never changes, and knows nothing of time.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"
#include "core/match/layout.hpp"
#include "core/match/node_names.hpp"
#include "core/model/size.hpp"

namespace tutti {

class ResourceGraph {
 public:
  // Both throw InputError for a cluster that is empty, malformed or past the limits.
  explicit ResourceGraph(const ClusterSpec& spec);
  explicit ResourceGraph(const GraphSpec& spec);
  ResourceGraph(ResourceGraph&&) = default;

  [[nodiscard]] Size size() const { return size_; }
  [[nodiscard]] std::string hosts() const { return names_.hostlist(all_nodes()); }
  [[nodiscard]] Interval lifetime() const { return lifetime_; }
  [[nodiscard]] const std::vector<PartitionSpec>& partitions() const { return partitions_; }

  // The rest is for the matcher.

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const NodeNames& names() const { return names_; }
  [[nodiscard]] Index node_count() const { return static_cast<Index>(layout_.nodes.size()); }
  [[nodiscard]] const SparseBits& all_nodes() const { return layout_.frame.nodes.front(); }

  // The frame takes part in calendars and allocations as one more node, after the real ones.
  [[nodiscard]] Index frame() const { return node_count(); }
  [[nodiscard]] Index kind_of(Index node) const { return layout_.nodes[node].kind; }
  [[nodiscard]] const Shape& shape_of(Index node) const {
    return node == frame() ? layout_.frame.shape : layout_.kinds[kind_of(node)].shape;
  }
  [[nodiscard]] Size size_of(Word nodes) const;

  // Empty if the cluster has none of it.
  [[nodiscard]] std::optional<TypeId> find_type(std::string_view name) const;
  [[nodiscard]] const TypeInfo& type(TypeId id) const { return layout_.types[static_cast<std::size_t>(id)]; }

 private:
  ResourceGraph(Layout layout, Interval lifetime, std::vector<PartitionSpec> partitions);

  Layout layout_;
  NodeNames names_;
  Interval lifetime_;
  std::vector<PartitionSpec> partitions_;
  Size size_;
};

}  // namespace tutti
