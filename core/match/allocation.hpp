// The matcher's own compact record of which resources a demand was given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/unit_tree.hpp"

namespace tutti::match {

// Part of one node: either some of its units, all from one 64-bit word, or some of one pool. A slice of the
// outer tree has ResourceGraph::outer_index() as its node.
struct NodeSlice {
  Index node = 0;
  Word units;
  Pool pool;

  // Slices are kept in this order, and those of one position are merged.
  [[nodiscard]] auto position() const { return std::tuple(node, pool.type, units.index); }

  bool operator==(const NodeSlice&) const = default;
};

void sort_and_merge(std::vector<NodeSlice>& slices);

// Calls `visit(node, the node's slices)` for each node, and last for the outer tree. The
// slices must be sorted.
template <class Visit>
void each_shared_node(std::span<const NodeSlice> slices, Visit visit) {
  while (!slices.empty()) {
    std::size_t count = 1;
    while (count < slices.size() && slices[count].node == slices.front().node) ++count;
    visit(slices.front().node, slices.first(count));
    slices = slices.subspan(count);
  }
}

}  // namespace tutti::match

namespace tutti {

// Some of one graph's resources, by position. An allocation means nothing on another graph;
// Matcher::describe turns it into names.
struct Allocation {
  match::SparseBits whole;               // the nodes that are taken whole
  std::vector<match::NodeSlice> slices;  // of shared nodes, in order of position

  [[nodiscard]] bool empty() const { return whole.empty() && slices.empty(); }
  bool operator==(const Allocation&) const = default;
};

// Identifies one entry of a calendar, so that it can be vacated.
enum class Occupancy : std::uint64_t {};

}  // namespace tutti
