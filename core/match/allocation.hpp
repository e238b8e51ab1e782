#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/match/bits.hpp"

namespace tutti::match {

// Some units of one node, or of the frame, and some of the node's divisible memory.
struct Piece {
  Index node = 0;
  Word units;
  std::int64_t memory_mb = 0;

  bool operator==(const Piece&) const = default;
};

// Puts pieces in order, and joins those of one word.
void tidy(std::vector<Piece>& pieces);

// Calls `visit(node, its pieces)` for each node, and last for the frame.
template <class Visit>
void each_shared_node(std::span<const Piece> pieces, Visit visit) {
  while (!pieces.empty()) {
    std::size_t count = 1;
    while (count < pieces.size() && pieces[count].node == pieces.front().node) ++count;
    visit(pieces.front().node, pieces.first(count));
    pieces = pieces.subspan(count);
  }
}

}  // namespace tutti::match

namespace tutti {

// Some of one graph's resources. It means nothing on another graph: Matcher::describe gives the names.
struct Allocation {
  match::SparseBits whole;           // nodes
  std::vector<match::Piece> pieces;  // of other nodes, in order of node and then word

  [[nodiscard]] bool empty() const { return whole.empty() && pieces.empty(); }
  bool operator==(const Allocation&) const = default;
};

// Names one entry of a calendar.
enum class Occupancy : std::uint64_t {};

}  // namespace tutti
