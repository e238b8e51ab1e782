// A cluster's resource graph, flattened into arrays for matching.
//
// What lies inside a node is a UnitTree. Nodes with equal trees are of one NodeKind, so that work on a
// request is done once for each kind, not for each node. What lies outside every node, such as racks and
// shared storage, is one more tree, the OuterTree.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"
#include "core/match/unit_tree.hpp"
#include "core/model/size.hpp"

namespace tutti::match {

struct NodeKind {
  UnitTree unit_tree;
  SparseBits nodes;
};

struct TopologyNode {
  std::string host;
  std::int64_t rank = 0;
  Index kind = 0;
};

struct OuterTree {
  UnitTree unit_tree;
  std::vector<std::string> paths;  // of each unit, such as "/cluster/rack1"
  std::vector<SparseBits> nodes;   // the nodes beneath each unit
};

// The types of licences and of GPUs have these prefixes, as in "license/qpu" and "gpu:a100".
inline constexpr std::string_view license_prefix = "license/";
inline constexpr std::string_view gpu_type_prefix = "gpu:";

// What is known about all the vertices of one type.
struct TypeInfo {
  std::string name;
  std::string unit;
  bool gpu_type = false;  // a subtype of "gpu"
  bool in_nodes = false;
  bool outside_nodes = false;
  bool holds_nodes = false;
  bool leaf = true;
  std::int64_t even_size = 1;  // the size that every vertex has, or 0 if their sizes differ
  Size least;                  // bounds on one vertex together with everything beneath it
  Size most;
};

struct Topology {
  std::vector<TypeInfo> types;
  std::vector<NodeKind> kinds;
  std::vector<TopologyNode> nodes;  // in order of rank
  OuterTree outer;
  std::map<std::string, SparseBits, std::less<>> properties;
};

// Both throw InputError for a cluster that is malformed or past the limits.
Topology build_topology(const ClusterSpec& cluster);
Topology build_topology(const GraphSpec& graph);

}  // namespace tutti::match
