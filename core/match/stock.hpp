// What one demand can still take through its stretch, with a record of what it has taken that can be undone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/outlook.hpp"

namespace tutti::match {

class FreePool {
 public:
  // A position in the record.
  using Mark = std::size_t;

  // The free part of an open node, or of the frame.
  struct Room {
    Bits units;
    std::int64_t memory_mb = 0;
  };

  FreePool(const Availability& outlook, const Bits& eligible);

  [[nodiscard]] const Availability& outlook() const { return outlook_; }
  // Of the eligible nodes, those that nobody uses.
  [[nodiscard]] const Bits& idle() const { return idle_; }
  // Of those given, the nodes that the term may be able to share.
  [[nodiscard]] Bits open(const Bits& among, const Term& term) const;
  const Room& room(Index node) { return load_room(node); }

  void take_nodes(Word nodes);
  void take(const Piece& piece);

  [[nodiscard]] Mark mark() const { return taken_.size(); }
  void undo_to(Mark mark);

  // Removes what another demand has taken since its mark. This cannot be undone.
  void yield_to(const FreePool& other, Mark since);

  [[nodiscard]] Allocation allocation() const;

 private:
  struct Taking {
    Word nodes;  // if empty, it is the piece
    Piece piece;
    bool was_idle = false;
  };

  Room& load_room(Index node);
  void remove(const Taking& taking);

  Availability outlook_;
  Bits idle_;
  Bits taken_whole_;  // by this demand or another
  std::unordered_map<Index, Room> rooms_;
  std::vector<Taking> taken_;
};

}  // namespace tutti::match
