#include "core/match/stock.hpp"

#include <span>

namespace tutti::match {

FreePool::FreePool(const Availability& outlook, const Bits& eligible)
    : outlook_(outlook), idle_(eligible), taken_whole_(outlook.graph().node_count()) {
  for (Index word = 0; word < idle_.words(); ++word) idle_[word] = outlook.idle({word, idle_[word]});
}

Bits FreePool::open(const Bits& among, const Term& term) const {
  Bits nodes = among - taken_whole_;
  for (Index word = 0; word < nodes.words(); ++word) nodes[word] = outlook_.open({word, nodes[word]}, term);
  return nodes;
}

void FreePool::take_nodes(Word nodes) {
  if (nodes.bits != 0) remove(taken_.emplace_back(Taking{.nodes = nodes}));
}

void FreePool::take(const Piece& piece) {
  const bool was_idle = piece.node != outlook_.graph().frame() && idle_.has(piece.node);
  remove(taken_.emplace_back(Taking{.piece = piece, .was_idle = was_idle}));
}

void FreePool::undo_to(Mark mark) {
  for (; taken_.size() > mark; taken_.pop_back()) {
    const auto& [nodes, piece, was_idle] = taken_.back();
    if (nodes.bits != 0) {
      idle_[nodes.index] |= nodes.bits;
      taken_whole_[nodes.index] &= ~nodes.bits;
      continue;
    }
    Room& room = load_room(piece.node);
    room.units[piece.units.index] |= piece.units.bits;
    room.memory_mb += piece.memory_mb;
    if (was_idle) idle_.add(piece.node);
  }
}

void FreePool::yield_to(const FreePool& other, Mark since) {
  for (const auto& taking : std::span(other.taken_).subspan(since)) remove(taking);
}

Allocation FreePool::allocation() const {
  Bits whole(outlook_.graph().node_count());
  std::vector<Piece> pieces;
  for (const auto& taking : taken_) {
    if (taking.nodes.bits != 0) {
      whole[taking.nodes.index] |= taking.nodes.bits;
    } else {
      pieces.push_back(taking.piece);
    }
  }
  tidy(pieces);
  return {whole.sparse(), std::move(pieces)};
}

FreePool::Room& FreePool::load_room(Index node) {
  const auto [found, is_new] = rooms_.try_emplace(node);
  Room& room = found->second;
  if (is_new) {
    const auto count = static_cast<Index>(outlook_.graph().shape_of(node).units.size());
    room = {Bits(count), outlook_.free_memory(node)};
    for (Index word = 0; word < room.units.words(); ++word) {
      room.units[word] = outlook_.free_units(node, {word, mask_between(word, 0, count)});
    }
  }
  return room;
}

void FreePool::remove(const Taking& taking) {
  const auto& [nodes, piece, was_idle] = taking;
  if (nodes.bits != 0) {
    idle_[nodes.index] &= ~nodes.bits;
    taken_whole_[nodes.index] |= nodes.bits;
    return;
  }
  Room& room = load_room(piece.node);
  room.units[piece.units.index] &= ~piece.units.bits;
  room.memory_mb -= piece.memory_mb;
  if (piece.node != outlook_.graph().frame()) idle_.remove(piece.node);
}

}  // namespace tutti::match
