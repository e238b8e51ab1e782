#include "core/match/allocation_log.hpp"

#include <algorithm>

namespace tutti::match {

void AllocationLog::add_slice(Interval interval, const NodeSlice& slice) {
  const UnitTree& unit_tree = graph_.unit_tree_of(slice.node);
  SharedNode& node = shared_[slice.node];
  node.slices.push_back(entries_.size());
  node.cores += unit_tree.count_among(TypeId::core, slice.units);
  node.common = {std::max(node.common.start, interval.start), std::min(node.common.end, interval.end)};

  Entry& entry = entries_.emplace_back(Entry{.interval = interval, .slice = slice});
  // Demands that have a moment in common have different cores, so only then can their cores be added up.
  if (node.cores == unit_tree.size.cores && node.common.start < node.common.end)
    entry.without_cores = node.common;
}

std::span<const std::size_t> AllocationLog::slices_of(Index node) const {
  const auto found = shared_.find(node);
  return found == shared_.end() ? std::span<const std::size_t>{} : found->second.slices;
}

}  // namespace tutti::match
