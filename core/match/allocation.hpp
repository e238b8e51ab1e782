#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/match/bits.hpp"

namespace tutti::match {

// Some units of one node, or of the frame, and some of the node's divisible memory.
struct NodeSlice {
  Index node = 0;
  Word units;
  std::int64_t memory_mb = 0;

  bool operator==(const NodeSlice&) const = default;
};

// Puts pieces in order, and joins those of one word.
void sort_and_merge(std::vector<NodeSlice>& slices);

// Calls `visit(node, its pieces)` for each node, and last for the frame.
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

// Some of one graph's resources. It means nothing on another graph: Matcher::describe gives the names.
struct Allocation {
  match::SparseBits whole;               // nodes
  std::vector<match::NodeSlice> slices;  // of other nodes, in order of node and then word

  [[nodiscard]] bool empty() const { return whole.empty() && slices.empty(); }
  bool operator==(const Allocation&) const = default;
};

// Names one entry of a calendar.
enum class Occupancy : std::uint64_t {};

}  // namespace tutti
