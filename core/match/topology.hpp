// A resource graph flattened for matching.
//
// What lies inside a node is its shape, and nodes of one shape are of one kind, so that work on a request is
// done once a kind. What lies outside every node (racks, shared storage) is one more shape, the frame.
#pragma once

#include <cstdint>
#include <map>
#include <string>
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
  std::vector<std::string> paths;  // by unit
  std::vector<SparseBits> nodes;   // beneath each unit
};

// What holds for every vertex of a type.
struct TypeInfo {
  std::string name;
  std::string unit;
  bool in_nodes = false;
  bool outside_nodes = false;
  bool holds_nodes = false;
  bool leaf = true;
  std::int64_t even_size = 1;  // 0 if they differ
  Size least;                  // of one vertex with all beneath it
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
