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

  [[nodiscard]] const match::Layout& layout() const { return layout_; }
  [[nodiscard]] const match::NodeNames& names() const { return names_; }
  [[nodiscard]] match::Index node_count() const { return static_cast<match::Index>(layout_.nodes.size()); }
  [[nodiscard]] const match::SparseBits& all_nodes() const { return layout_.frame.nodes.front(); }

  // The frame takes part in calendars and allocations as one more node, after the real ones.
  [[nodiscard]] match::Index frame() const { return node_count(); }
  [[nodiscard]] match::Index kind_of(match::Index node) const { return layout_.nodes[node].kind; }
  [[nodiscard]] const match::Shape& shape_of(match::Index node) const {
    return node == frame() ? layout_.frame.shape : layout_.kinds[kind_of(node)].shape;
  }
  [[nodiscard]] Size size_of(match::Word nodes) const;

  // Empty if the cluster has none of it.
  [[nodiscard]] std::optional<match::TypeId> find_type(std::string_view name) const;
  [[nodiscard]] const match::TypeInfo& type(match::TypeId id) const {
    return layout_.types[static_cast<std::size_t>(id)];
  }

 private:
  ResourceGraph(match::Layout layout, Interval lifetime, std::vector<PartitionSpec> partitions);

  match::Layout layout_;
  match::NodeNames names_;
  Interval lifetime_;
  std::vector<PartitionSpec> partitions_;
  Size size_;
};

}  // namespace tutti
