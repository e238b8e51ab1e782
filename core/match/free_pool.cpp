#include "core/match/free_pool.hpp"

#include <bit>
#include <span>

namespace tutti::match {
namespace {

void add_to_pool(FreePool::FreeSpace& space, TypeId type, std::int64_t amount) {
  if (amount != 0) std::ranges::find(space.pools, type, &Pool::type)->amount += amount;
}

void remove_slice(FreePool::FreeSpace& space, const NodeSlice& slice) {
  space.units[slice.units.index] &= ~slice.units.bits;
  add_to_pool(space, slice.pool.type, -slice.pool.amount);
}

}  // namespace

FreePool::FreePool(const Availability& availability, const Bits& eligible)
    : availability_(availability), idle_(eligible), taken_whole_(availability.graph().node_count()) {
  spend(3 * availability.graph().steps_for_node_set());
  for (Index word = 0; word < idle_.words(); ++word) idle_[word] = availability.idle({word, idle_[word]});
}

Bits FreePool::open(const Bits& among, const Term& term) const {
  spend(3 * availability_.graph().steps_for_node_set());
  Bits nodes = among - taken_whole_;
  if (log_ != nullptr && term.amount_of(TypeId::core) > 0) nodes -= without_cores_;
  for (Index word = 0; word < nodes.words(); ++word)
    nodes[word] = availability_.open({word, nodes[word]}, term);
  return nodes;
}

void FreePool::take_nodes(Word nodes) {
  if (nodes.bits == 0) return;
  spend(steps_to_look_up);
  taken_.push_back({.nodes = nodes});
  nodes_used_ += std::popcount(nodes.bits);
  remove_nodes(nodes);
}

void FreePool::take(const NodeSlice& slice) {
  spend(steps_to_allocate);
  taken_.push_back({.slice = slice, .was_idle = is_node(slice.node) && idle_.has(slice.node)});
  FreeSpace& space = load_free_space(slice.node);
  remove_slice(space, slice);
  if (!is_node(slice.node)) return;
  idle_.remove(slice.node);
  if (space.own_slices++ == 0) ++nodes_used_;
}

void FreePool::undo_to(UndoMark mark) {
  for (; taken_.size() > mark; taken_.pop_back()) {
    const auto& [nodes, slice, was_idle] = taken_.back();
    if (nodes.bits != 0) {
      idle_[nodes.index] |= nodes.bits;
      taken_whole_[nodes.index] &= ~nodes.bits;
      nodes_used_ -= std::popcount(nodes.bits);
      continue;
    }
    FreeSpace& space = load_free_space(slice.node);
    space.units[slice.units.index] |= slice.units.bits;
    add_to_pool(space, slice.pool.type, slice.pool.amount);
    if (was_idle) idle_.add(slice.node);
    if (is_node(slice.node) && --space.own_slices == 0) --nodes_used_;
  }
}

void FreePool::share_log(AllocationLog& log, Interval interval) {
  spend(availability_.graph().steps_for_node_set());
  log_ = &log;
  interval_ = interval;
  without_cores_ = Bits(availability_.graph().node_count());
}

// A slice of a node that has not been looked at yet is left for load_free_space().
void FreePool::read_log() {
  if (log_ == nullptr) return;
  const auto unread = log_->entries().subspan(entries_read_);
  spend(std::ssize(unread) * (free_spaces_.empty() ? 3 : steps_to_look_up));
  entries_read_ += unread.size();
  for (const auto& [interval, nodes, slice, without_cores] : unread) {
    if (!interval.overlaps(interval_)) continue;
    if (nodes.bits != 0) {
      remove_nodes(nodes);
      continue;
    }
    if (!free_spaces_.empty()) {
      if (const auto loaded = free_spaces_.find(slice.node); loaded != free_spaces_.end())
        remove_slice(loaded->second, slice);
    }
    if (!is_node(slice.node)) continue;
    idle_.remove(slice.node);
    if (without_cores.overlaps(interval_)) without_cores_.add(slice.node);
  }
}

void FreePool::write_log() {
  if (log_ == nullptr) return;
  for (const auto& [nodes, slice, was_idle] : std::span(taken_).subspan(written_)) {
    spend(nodes.bits != 0 ? steps_to_look_up : 3 * steps_to_allocate);
    nodes.bits != 0 ? log_->add_nodes(interval_, nodes) : log_->add_slice(interval_, slice);
  }
  written_ = taken_.size();
  entries_read_ = log_->entries().size();
}

Bits FreePool::shared_nodes() const {
  spend(availability_.graph().steps_for_node_set() + std::ssize(free_spaces_) * steps_to_look_up);
  Bits nodes(availability_.graph().node_count());
  for (const auto& [node, space] : free_spaces_) {
    if (space.own_slices > 0) nodes.add(node);
  }
  return nodes;
}

Allocation FreePool::allocation() const {
  spend(2 * availability_.graph().steps_for_node_set() + std::ssize(taken_) * steps_to_allocate);
  Bits whole(availability_.graph().node_count());
  std::vector<NodeSlice> slices;
  for (const auto& entry : taken_) {
    if (entry.nodes.bits != 0) {
      whole[entry.nodes.index] |= entry.nodes.bits;
    } else {
      slices.push_back(entry.slice);
    }
  }
  sort_and_merge(slices);
  return {whole.sparse(), std::move(slices)};
}

FreePool::FreeSpace& FreePool::load_free_space(Index node) {
  spend(steps_to_look_up / 2);
  const auto [found, is_new] = free_spaces_.try_emplace(node);
  FreeSpace& space = found->second;
  if (!is_new) return space;

  const auto count = static_cast<Index>(availability_.graph().unit_tree_of(node).units.size());
  spend(3 * steps_to_allocate + 2 * Steps{words_for(count)});
  space = {Bits(count), availability_.graph().unit_tree_of(node).pools};
  for (Pool& pool : space.pools) pool.amount = availability_.free_amount(node, pool.type);
  for (Index word = 0; word < space.units.words(); ++word) {
    space.units[word] = availability_.free_units(node, {word, mask_between(word, 0, count)});
  }
  if (log_ == nullptr) return space;
  const auto others = log_->slices_of(node);
  spend(steps_to_look_up + 3 * std::ssize(others));
  for (const std::size_t place : others) {
    const AllocationLog::Entry& other = log_->entries()[place];
    if (other.interval.overlaps(interval_)) remove_slice(space, other.slice);
  }
  return space;
}

void FreePool::remove_nodes(Word nodes) {
  idle_[nodes.index] &= ~nodes.bits;
  taken_whole_[nodes.index] |= nodes.bits;
}

}  // namespace tutti::match
