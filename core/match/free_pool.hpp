// The resources that one demand can still take through its interval, with a log of what it has taken so that
// a failed choice can be undone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/availability.hpp"

namespace tutti::match {

class FreePool {
 public:
  // A position in the undo log.
  using UndoMark = std::size_t;

  // The free part of a node that can be shared, or of the outer tree.
  struct FreeSpace {
    Bits units;
    std::int64_t memory_mb = 0;
  };

  FreePool(const Availability& availability, const Bits& eligible);

  [[nodiscard]] const Availability& availability() const { return availability_; }
  // The eligible nodes of which nothing is in use.
  [[nodiscard]] const Bits& idle() const { return idle_; }
  // Returns the given nodes that the term may be able to share.
  [[nodiscard]] Bits open(const Bits& among, const Term& term) const;
  const FreeSpace& free_space(Index node) { return load_free_space(node); }

  void take_nodes(Word nodes);
  void take(const NodeSlice& slice);

  [[nodiscard]] UndoMark mark() const { return taken_.size(); }
  void undo_to(UndoMark mark);

  // Removes from this pool what another demand has taken from its own since `since`. This cannot be undone.
  void yield_to(const FreePool& other, UndoMark since);

  [[nodiscard]] Allocation allocation() const;

 private:
  struct UndoEntry {
    Word nodes;  // nodes taken whole; if there are none, `slice` was taken
    NodeSlice slice;
    bool was_idle = false;
  };

  FreeSpace& load_free_space(Index node);
  void remove(const UndoEntry& entry);

  Availability availability_;
  Bits idle_;
  Bits taken_whole_;  // by this demand or another
  std::unordered_map<Index, FreeSpace> free_spaces_;
  std::vector<UndoEntry> taken_;
};

}  // namespace tutti::match
