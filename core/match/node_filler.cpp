#include "core/match/node_filler.hpp"

#include <algorithm>

#include "core/match/term.hpp"

namespace tutti::match {

NodeFiller::NodeFiller(const ResourceGraph& graph, Index node, std::span<const NodeSlice> booked)
    : graph_(graph),
      node_(node),
      unit_tree_(graph.unit_tree_of(node)),
      booked_(unit_tree_.units.size()),
      free_pools_(unit_tree_.pools) {
  for (const auto& [same_node, units, pool] : booked) {
    booked_[units.index] |= units.bits;
    if (pool.amount == 0) continue;
    booked_pools_.push_back(pool);
    std::ranges::find(free_pools_, pool.type, &Pool::type)->amount -= pool.amount;
  }
  busy_ = booked_;
}

NodeFiller::Taken NodeFiller::take(std::int64_t cpus, const Amounts& amounts) {
  Taken taken;
  take_type(TypeId::core, divide_up(cpus, unit_tree_.threads_per_core), taken);
  for (const auto& [name, amount] : amounts) {
    const std::optional<TypeId> type = graph_.find_type(name);
    if (!type) continue;
    // On a node with several types of GPU, those of a job that names none may be of any.
    std::vector<TypeId> types;
    for (const auto& [other, units] : unit_tree_.by_type) {
      if (*type == TypeId::gpu && graph_.type(other).gpu_type) types.push_back(other);
    }
    if (types.size() < 2) {
      take_type(*type, amount, taken);
      continue;
    }
    const bool was_short = taken.short_of_booked;
    for (const TypeId each : types) take_type(each, amount, taken);
    taken.short_of_booked = was_short;
  }
  sort_and_merge(taken.allocation.slices);
  return taken;
}

void NodeFiller::take_type(TypeId type, std::int64_t amount, Taken& taken) {
  std::vector<NodeSlice>& slices = taken.allocation.slices;
  if (const auto pool = std::ranges::find(free_pools_, type, &Pool::type); pool != free_pools_.end()) {
    // A pool's amounts add up in the calendar, so all of this one goes in even if it is too much.
    if (amount > 0) slices.push_back({.node = node_, .pool = {type, amount}});
    pool->amount -= amount;
    taken.short_of_booked |= pool->amount < 0 && amount_in(booked_pools_, type) > 0;
    return;
  }
  bool some_are_booked = false;
  for (auto unit = static_cast<Index>(unit_tree_.units.size() - 1); unit > 0 && amount > 0; --unit) {
    if (!unit_tree_.units[unit].is(type)) continue;
    some_are_booked = some_are_booked || touches(booked_, unit);
    if (touches(busy_, unit)) continue;
    const Index end = unit_tree_.units[unit].end;
    busy_.add_range(unit, end);
    for (Index word = word_of(unit); word < words_for(end); ++word)
      slices.push_back({node_, {word, mask_between(word, unit, end)}});
    amount -= unit_tree_.units[unit].size;
  }
  taken.short_of_booked |= amount > 0 && some_are_booked;
}

// Whether the unit, or anything beneath it, is among these.
bool NodeFiller::touches(const Bits& units, Index unit) const {
  const Index end = unit_tree_.units[unit].end;
  for (Index word = word_of(unit); word < words_for(end); ++word) {
    if ((units[word] & mask_between(word, unit, end)) != 0) return true;
  }
  return false;
}

}  // namespace tutti::match
