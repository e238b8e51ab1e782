#include "core/match/calendar.hpp"

#include <algorithm>
#include <cassert>

namespace tutti::match {

Calendar::Calendar(const ResourceGraph& graph)
    : graph_(&graph),
      used_(words_for(graph.node_count())),
      whole_(words_for(graph.node_count())),
      saturated_(words_for(graph.node_count())),
      shared_(graph.node_count() + 1) {}

Occupancy Calendar::occupy(const Allocation& allocation, Interval interval) {
  interval.end = std::min(interval.end, never);
  const Occupancy occupancy{++entries_made_};
  apply(entries_[occupancy] = make_entry(allocation, interval), 1);
  return occupancy;
}

void Calendar::vacate(Occupancy occupancy) {
  const auto entry = entries_.find(occupancy);
  assert(entry != entries_.end());
  apply(entry->second, -1);
  entries_.erase(entry);
}

std::int64_t Calendar::free_amount(Index node, TypeId pool, Interval interval, SearchBudget* budget) const {
  const auto total = amount_in(graph_->unit_tree_of(node).pools, pool);
  if (!shared_[node] || !shared_[node]->pool_changes.contains(pool)) return total;
  std::int64_t level = 0;
  std::int64_t peak = 0;
  for (const auto& [time, change] : shared_[node]->pool_changes.at(pool)) {
    if (time >= interval.end) break;
    if (budget != nullptr) budget->spend(steps_to_look_up / 2);
    level += change;
    peak = time <= interval.start ? level : std::max(peak, level);
  }
  return std::max<std::int64_t>(total - peak, 0);
}

bool Calendar::is_free(const Allocation& allocation, Interval interval) const {
  if (interval.start >= interval.end) return true;
  const auto nodes_free = [&](const Word& nodes) {
    return used_[nodes.index].free_through(interval, nodes.bits) == nodes.bits;
  };
  const auto slice_free = [&](const NodeSlice& slice) {
    if (slice.pool.amount == 0) return free_units(slice, interval) == slice.units.bits;
    return is_open(slice.node, interval) &&
           free_amount(slice.node, slice.pool.type, interval) >= slice.pool.amount;
  };
  return std::ranges::all_of(allocation.whole, nodes_free) &&
         std::ranges::all_of(allocation.slices, slice_free);
}

bool Calendar::is_open(Index node, Interval interval) const {
  return node == graph_->outer_index() || whole_[word_of(node)].free_through(interval, mask_of(node)) != 0;
}

Mask Calendar::free_units(const NodeSlice& slice, Interval interval) const {
  if (!is_open(slice.node, interval)) return 0;
  return units(slice.node, slice.units.index).free_through(interval, slice.units.bits);
}

Calendar::Entry Calendar::make_entry(const Allocation& allocation, Interval interval) const {
  Entry entry{allocation, interval};
  for (const auto [word, nodes] : allocation.whole) {
    const Size size = graph_->size_of({word, used_[word].free_through(interval, nodes)});
    entry.load += {size.nodes, size.cores};
  }
  each_shared_node(allocation.slices, [&](Index node, std::span<const NodeSlice> slices) {
    const UnitTree& unit_tree = graph_->unit_tree_of(node);
    std::int64_t cores = 0;
    for (const NodeSlice& slice : slices)
      cores += unit_tree.count_among(TypeId::core, {slice.units.index, free_units(slice, interval)});
    const bool saturated = cores > 0 && cores == unit_tree.size.cores && node != graph_->outer_index();
    if (saturated) append(entry.saturated, node);
    entry.load += {saturated ? 1 : 0, cores};
  });
  return entry;
}

void Calendar::apply(const Entry& entry, std::int32_t sign) {
  const Interval interval = entry.interval;
  if (interval.start >= interval.end) return;
  const auto mark = [&](Lane& lane, Mask bits) {
    sign > 0 ? lane.add(interval, bits) : lane.remove(interval, bits);
  };

  for (const auto [word, nodes] : entry.allocation.whole) {
    mark(used_[word], nodes);
    mark(whole_[word], nodes);
  }
  SparseBits touched;
  for (const auto& [node, units, pool] : entry.allocation.slices) {
    if (node != graph_->outer_index()) append(touched, node);
    if (units.bits != 0) mark(share(node).units[units.index], units.bits);
    if (pool.amount == 0) continue;
    auto& changes = share(node).pool_changes[pool.type];
    changes[interval.start] += sign * pool.amount;
    changes[interval.end] -= sign * pool.amount;
    for (const Time time : {interval.start, interval.end}) {
      if (changes[time] == 0) changes.erase(time);
    }
  }
  for (const auto [word, nodes] : touched) mark(used_[word], nodes);
  for (const auto [word, nodes] : entry.saturated) mark(saturated_[word], nodes);

  const ClusterLoad load = sign > 0 ? entry.load : -entry.load;
  apply({.time = interval.start, .load = load, .starts = sign});
  apply({.time = interval.end, .load = -load, .ends = sign});
}

void Calendar::apply(const LoadChange& change) {
  const auto found = std::ranges::lower_bound(changes_, change.time, {}, &LoadChange::time);
  if (found == changes_.end() || found->time != change.time) {
    changes_.insert(found, change);
    return;
  }
  found->load += change.load;
  found->starts += change.starts;
  found->ends += change.ends;
  if (found->starts == 0 && found->ends == 0) changes_.erase(found);
}

Calendar::SharedNode& Calendar::share(Index node) {
  if (!shared_[node]) {
    shared_[node] = std::make_unique<SharedNode>();
    shared_[node]->units.resize(words_for(graph_->unit_tree_of(node).units.size()));
  }
  return *shared_[node];
}

}  // namespace tutti::match
