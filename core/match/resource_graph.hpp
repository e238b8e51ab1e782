// What a cluster has, and what contains what. The graph never changes, and does not record
// when resources are busy.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"
#include "core/match/node_names.hpp"
#include "core/match/search_budget.hpp"
#include "core/match/topology.hpp"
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

  // The remaining methods are for the matcher's own use.

  [[nodiscard]] const match::Topology& topology() const { return topology_; }
  [[nodiscard]] const match::NodeNames& names() const { return names_; }
  [[nodiscard]] match::Index node_count() const { return static_cast<match::Index>(topology_.nodes.size()); }
  [[nodiscard]] const match::SparseBits& all_nodes() const { return topology_.outer.nodes.front(); }

  // The nodes that jobs may have: those in some partition, or all if there are no partitions.
  [[nodiscard]] const match::Bits& offered_nodes() const { return offered_; }

  // What it counts for to make a set of nodes, or to combine two into a third.
  [[nodiscard]] Steps steps_for_node_set() const {
    return steps_to_allocate + match::words_for(node_count());
  }

  // The outer tree takes part in calendars and allocations as one more node, with this index
  // after the real nodes'.
  [[nodiscard]] match::Index outer_index() const { return node_count(); }
  [[nodiscard]] match::Index kind_of(match::Index node) const { return topology_.nodes[node].kind; }
  [[nodiscard]] const match::UnitTree& unit_tree_of(match::Index node) const {
    return node == outer_index() ? topology_.outer.unit_tree : topology_.kinds[kind_of(node)].unit_tree;
  }
  [[nodiscard]] Size size_of(match::Word nodes) const;

  // Returns nothing if the cluster has no resource of that type.
  [[nodiscard]] std::optional<match::TypeId> find_type(std::string_view name) const;
  [[nodiscard]] const match::TypeInfo& type(match::TypeId id) const {
    return topology_.types[static_cast<std::size_t>(id)];
  }

 private:
  ResourceGraph(match::Topology topology, Interval lifetime, std::vector<PartitionSpec> partitions);

  match::Topology topology_;
  match::NodeNames names_;
  Interval lifetime_;
  std::vector<PartitionSpec> partitions_;
  Size size_;
  match::Bits offered_;
};

}  // namespace tutti
