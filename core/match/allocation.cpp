#include "core/match/allocation.hpp"

#include <algorithm>
#include <utility>

namespace tutti::match {

void sort_and_merge(std::vector<NodeSlice>& slices) {
  const auto position = [](const NodeSlice& slice) { return std::pair(slice.node, slice.units.index); };
  std::ranges::sort(slices, {}, position);
  std::size_t kept = 0;
  for (const NodeSlice& slice : slices) {
    if (kept > 0 && position(slices[kept - 1]) == position(slice)) {
      slices[kept - 1].units.bits |= slice.units.bits;
      slices[kept - 1].memory_mb += slice.memory_mb;
    } else {
      slices[kept++] = slice;
    }
  }
  slices.resize(kept);
}

}  // namespace tutti::match
