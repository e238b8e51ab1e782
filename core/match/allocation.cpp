#include "core/match/allocation.hpp"

#include <algorithm>
#include <utility>

namespace tutti::match {

void sort_and_merge(std::vector<NodeSlice>& slices) {
  std::ranges::sort(slices, {}, &NodeSlice::position);
  std::size_t kept = 0;
  for (const NodeSlice& slice : slices) {
    if (kept > 0 && slices[kept - 1].position() == slice.position()) {
      slices[kept - 1].units.bits |= slice.units.bits;
      slices[kept - 1].pool.amount += slice.pool.amount;
    } else {
      slices[kept++] = slice;
    }
  }
  slices.resize(kept);
}

}  // namespace tutti::match
