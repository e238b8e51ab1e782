// A calendar through one stretch of time: what stays free, and which of it a policy would take first.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/match/calendar.hpp"
#include "core/match/match_policy.hpp"
#include "core/match/term.hpp"

namespace tutti::match {

// Nodes, or cores of one node, that would be left with equal idle gaps.
struct IdleGap {
  Seconds length{};
  Index node = 0;  // for cores
  Word members;
};

class Availability {
 public:
  // The empty cluster.
  explicit Availability(const ResourceGraph& graph) : graph_(&graph) {}
  Availability(const Calendar& calendar, Interval interval)
      : graph_(&calendar.graph()), calendar_(&calendar), interval_(interval) {}

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }

  // Those of the nodes that nobody uses.
  [[nodiscard]] Mask idle(Word nodes) const {
    return calendar_ != nullptr ? calendar_->used(nodes.index).free_through(interval_, nodes.bits)
                                : nodes.bits;
  }

  // Those that nobody has whole, less some that have no core left for a term that needs one.
  [[nodiscard]] Mask open(Word nodes, const Term& term) const {
    if (calendar_ == nullptr) return nodes.bits;
    const Mask open = calendar_->whole(nodes.index).free_through(interval_, nodes.bits);
    return term.amount_of(TypeId::core) > 0 ? calendar_->saturated(nodes.index).free_through(interval_, open)
                                            : open;
  }

  // Of an open node, or the frame.
  [[nodiscard]] Mask free_units(Index node, Word units) const {
    return calendar_ != nullptr ? calendar_->units(node, units.index).free_through(interval_, units.bits)
                                : units.bits;
  }
  [[nodiscard]] std::int64_t free_memory(Index node) const {
    return calendar_ != nullptr ? calendar_->free_memory(node, interval_)
                                : graph_->unit_tree_of(node).memory_mb;
  }

  // Could the nodes hold the minimum of a term that is met from them? For whole nodes and for a term with
  // portions the answer is exact. For others only a no is.
  [[nodiscard]] bool may_hold(const Term& term) const;

  // `count` of the idle nodes given, or all if there are no more.
  [[nodiscard]] Bits choose(Bits nodes, std::int64_t count, MatchPolicy policy) const;

  // The idle nodes given, tightest first and then lowest.
  [[nodiscard]] std::vector<IdleGap> node_gaps(const Bits& nodes) const;

  // The free cores of the open nodes given, in no order.
  [[nodiscard]] std::vector<IdleGap> core_gaps(const Bits& nodes) const;

  [[nodiscard]] bool has_calendar() const { return calendar_ != nullptr; }

 private:
  [[nodiscard]] bool has_idle_nodes(const Bits& nodes, std::int64_t count) const;
  [[nodiscard]] std::int64_t copies_by_kind(const Term& term, Word nodes) const;
  [[nodiscard]] std::int64_t copies_on_shared(const Term& term, Index node) const;
  [[nodiscard]] Interval bounds() const;

  const ResourceGraph* graph_;
  const Calendar* calendar_ = nullptr;
  Interval interval_;
};

// How many copies of a term with portions fit in a shape, given `free(type, units)` and its free memory.
template <class FreeUnitsOf, class FreeMemory>
std::int64_t copies_by_count(const Term& term, const UnitTree& unit_tree, FreeUnitsOf free,
                             FreeMemory free_memory) {
  std::int64_t copies = term.is_node() ? 1 : largest_amount;
  for (const auto& [type, amount] : term.leaf_amounts) {
    std::int64_t present = type == TypeId::memory && unit_tree.memory_mb > 0 ? free_memory() : 0;
    if (const Bits* units = unit_tree.units_of(type)) {
      for (Index word = 0; word < units->words(); ++word)
        present += std::popcount(free(type, Word{word, (*units)[word]}));
    }
    if (present < amount) return 0;
    copies = std::min(copies, present / amount);
  }
  return copies;
}

}  // namespace tutti::match
