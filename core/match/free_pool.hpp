// The resources that one demand can still take through its interval, with a log of what it has taken so that
// a failed choice can be undone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/allocation_log.hpp"
#include "core/match/availability.hpp"

namespace tutti::match {

class FreePool {
 public:
  // A position in the undo log.
  using UndoMark = std::size_t;

  // The free part of a node that can be shared, or of the outer tree.
  struct FreeSpace {
    Bits units;
    std::vector<Pool> pools;
    std::int64_t own_slices = 0;  // how many slices this demand has taken of it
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

  // Makes this the pool of one of several demands, which is needed through `interval` of its job. The demand
  // must call read_log() before it takes or looks at anything, and write_log() after. Neither can be undone.
  void share_log(AllocationLog& log, Interval interval);
  void read_log();
  void write_log();

  // How many nodes the demand has taken anything of, and which of those it shares.
  [[nodiscard]] std::int64_t nodes_used() const { return nodes_used_; }
  [[nodiscard]] Bits shared_nodes() const;

  [[nodiscard]] Allocation allocation() const;

 private:
  struct UndoEntry {
    Word nodes;  // nodes taken whole; if there are none, `slice` was taken
    NodeSlice slice;
    bool was_idle = false;
  };

  FreeSpace& load_free_space(Index node);
  void remove_nodes(Word nodes);
  [[nodiscard]] bool is_node(Index node) const { return node != availability_.graph().outer_index(); }
  void spend(Steps steps) const { availability_.budget().spend(steps); }

  Availability availability_;
  Bits idle_;
  Bits taken_whole_;  // by this demand or another
  std::unordered_map<Index, FreeSpace> free_spaces_;
  std::vector<UndoEntry> taken_;
  std::int64_t nodes_used_ = 0;

  AllocationLog* log_ = nullptr;
  Interval interval_;
  std::size_t entries_read_ = 0;
  UndoMark written_ = 0;
  Bits without_cores_;  // the nodes of which the job's other demands have every core
};

}  // namespace tutti::match
