// A resource graph flattened for matching.
//
// What lies inside a node is its shape, and nodes of one shape are of one kind, so that work on a request is
// done once a kind. What lies outside every node (racks, shared storage) is one more shape, the frame.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"
#include "core/model/size.hpp"

namespace tutti::match {

// A graph's other types follow these.
enum class TypeId : std::uint16_t { node, core, gpu, memory, root };

// One vertex of a shape.
struct Unit {
  TypeId type{};
  Index end = 0;        // the units after it and before this one are beneath it
  std::int64_t id = 0;  // unique among its type in the shape
  std::int64_t size = 1;

  auto operator<=>(const Unit&) const = default;
};

struct Shape {
  std::vector<Unit> units;     // each before what it contains; the first is the node, or the frame's root
  std::int64_t memory_mb = 0;  // divisible, unlike a pool vertex
  std::vector<std::pair<TypeId, Bits>> by_type;
  Size size;

  // Null if it has none.
  [[nodiscard]] const Bits* units_of(TypeId type) const;
  [[nodiscard]] std::int64_t count_among(TypeId type, Word among) const;
  [[nodiscard]] std::int64_t count_beneath(TypeId type, Index unit) const;  // itself included
};

struct Kind {
  Shape shape;
  SparseBits nodes;
};

struct Node {
  std::string host;
  std::int64_t rank = 0;
  Index kind = 0;
};

struct Frame {
  Shape shape;
  std::vector<std::string> paths;  // by unit
  std::vector<SparseBits> nodes;   // beneath each unit
};

// What holds for every vertex of a type.
struct TypeInfo {
  std::string name;
  std::string unit;
  bool in_nodes = false;
  bool in_frame = false;
  bool holds_nodes = false;
  bool leaf = true;
  std::int64_t even_size = 1;  // 0 if they differ
  Size least;                  // of one vertex with all beneath it
  Size most;
};

struct Layout {
  std::vector<TypeInfo> types;
  std::vector<Kind> kinds;
  std::vector<Node> nodes;  // in order of rank
  Frame frame;
  std::map<std::string, SparseBits, std::less<>> properties;
};

// Both throw InputError for a cluster that is malformed or past the limits.
Layout lay_out(const ClusterSpec& cluster);
Layout lay_out(const GraphSpec& graph);

}  // namespace tutti::match
