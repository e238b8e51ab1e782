#include "core/match/allocation.hpp"

#include <algorithm>
#include <utility>

namespace tutti::match {

void tidy(std::vector<Piece>& pieces) {
  const auto position = [](const Piece& piece) { return std::pair(piece.node, piece.units.index); };
  std::ranges::sort(pieces, {}, position);
  std::size_t kept = 0;
  for (const Piece& piece : pieces) {
    if (kept > 0 && position(pieces[kept - 1]) == position(piece)) {
      pieces[kept - 1].units.bits |= piece.units.bits;
      pieces[kept - 1].memory_mb += piece.memory_mb;
    } else {
      pieces[kept++] = piece;
    }
  }
  pieces.resize(kept);
}

}  // namespace tutti::match
