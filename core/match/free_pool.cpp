#include "core/match/free_pool.hpp"

#include <span>

namespace tutti::match {

FreePool::FreePool(const Availability& availability, const Bits& eligible)
    : availability_(availability), idle_(eligible), taken_whole_(availability.graph().node_count()) {
  for (Index word = 0; word < idle_.words(); ++word) idle_[word] = availability.idle({word, idle_[word]});
}

Bits FreePool::open(const Bits& among, const Term& term) const {
  Bits nodes = among - taken_whole_;
  for (Index word = 0; word < nodes.words(); ++word)
    nodes[word] = availability_.open({word, nodes[word]}, term);
  return nodes;
}

void FreePool::take_nodes(Word nodes) {
  if (nodes.bits != 0) remove(taken_.emplace_back(UndoEntry{.nodes = nodes}));
}

void FreePool::take(const NodeSlice& slice) {
  const bool was_idle = slice.node != availability_.graph().outer_index() && idle_.has(slice.node);
  remove(taken_.emplace_back(UndoEntry{.slice = slice, .was_idle = was_idle}));
}

void FreePool::undo_to(UndoMark mark) {
  for (; taken_.size() > mark; taken_.pop_back()) {
    const auto& [nodes, slice, was_idle] = taken_.back();
    if (nodes.bits != 0) {
      idle_[nodes.index] |= nodes.bits;
      taken_whole_[nodes.index] &= ~nodes.bits;
      continue;
    }
    FreeSpace& space = load_free_space(slice.node);
    space.units[slice.units.index] |= slice.units.bits;
    space.memory_mb += slice.memory_mb;
    if (was_idle) idle_.add(slice.node);
  }
}

void FreePool::yield_to(const FreePool& other, UndoMark since) {
  for (const auto& entry : std::span(other.taken_).subspan(since)) remove(entry);
}

Allocation FreePool::allocation() const {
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
  const auto [found, is_new] = free_spaces_.try_emplace(node);
  FreeSpace& space = found->second;
  if (is_new) {
    const auto count = static_cast<Index>(availability_.graph().unit_tree_of(node).units.size());
    space = {Bits(count), availability_.free_memory(node)};
    for (Index word = 0; word < space.units.words(); ++word) {
      space.units[word] = availability_.free_units(node, {word, mask_between(word, 0, count)});
    }
  }
  return space;
}

void FreePool::remove(const UndoEntry& entry) {
  const auto& [nodes, slice, was_idle] = entry;
  if (nodes.bits != 0) {
    idle_[nodes.index] &= ~nodes.bits;
    taken_whole_[nodes.index] |= nodes.bits;
    return;
  }
  FreeSpace& space = load_free_space(slice.node);
  space.units[slice.units.index] &= ~slice.units.bits;
  space.memory_mb -= slice.memory_mb;
  if (slice.node != availability_.graph().outer_index()) idle_.remove(slice.node);
}

}  // namespace tutti::match
