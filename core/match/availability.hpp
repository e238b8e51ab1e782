// A view of a calendar through one interval: what stays free throughout, and which of that a match
// policy would take first.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/match/calendar.hpp"
#include "core/match/match_policy.hpp"
#include "core/match/term.hpp"

namespace tutti::match {

// Nodes, or cores of one node, that lie in equally long idle gaps between calendar entries. The `tight`
// policy takes resources from the shortest gaps first.
struct IdleGap {
  Seconds length{};
  Index node = 0;  // set only if the members are cores
  Word members;
};

class Availability {
 public:
  // The view of an empty cluster, on which everything is free.
  Availability(const ResourceGraph& graph, SearchBudget& budget) : graph_(&graph), budget_(&budget) {}
  Availability(const Calendar& calendar, Interval interval, SearchBudget& budget, bool idle_only = false)
      : graph_(&calendar.graph()),
        budget_(&budget),
        calendar_(&calendar),
        interval_(interval),
        idle_only_(idle_only) {}

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }
  // Every reading of the calendar is taken from this budget.
  [[nodiscard]] SearchBudget& budget() const { return *budget_; }

  // Returns the given nodes of which nothing at all is in use.
  [[nodiscard]] Mask idle(Word nodes) const {
    return calendar_ != nullptr ? free_in(calendar_->used(nodes.index), nodes.bits) : nodes.bits;
  }

  // Returns the given nodes that are open to sharing, because no entry has them whole. If the term needs a
  // core, nodes on which a single entry has every core are left out too.
  [[nodiscard]] Mask open(Word nodes, const Term& term) const {
    if (calendar_ == nullptr || idle_only_) return idle(nodes);
    const Mask open = free_in(calendar_->whole(nodes.index), nodes.bits);
    return term.amount_of(TypeId::core) > 0 ? free_in(calendar_->saturated(nodes.index), open) : open;
  }

  // These two return what is free of an open node, or of the outer tree.
  [[nodiscard]] Mask free_units(Index node, Word units) const {
    return calendar_ != nullptr ? free_in(calendar_->units(node, units.index), units.bits) : units.bits;
  }
  [[nodiscard]] std::int64_t free_amount(Index node, TypeId pool) const {
    return calendar_ != nullptr ? calendar_->free_amount(node, pool, interval_, budget_)
                                : amount_in(graph_->unit_tree_of(node).pools, pool);
  }

  // Could at most `max_nodes` of the nodes hold the minimum count of a term that is met from nodes? The
  // answer is exact for whole nodes and for a term with leaf amounts. For other terms a no is certain, and a
  // yes is not.
  [[nodiscard]] bool may_hold(const Term& term, std::int64_t max_nodes = most_nodes) const;

  // Chooses `count` of the given idle nodes as the policy prefers, or all of them if there are no more.
  [[nodiscard]] Bits choose(Bits nodes, std::int64_t count, MatchPolicy policy) const;

  // Groups the given idle nodes by their gaps, the shortest gap first and then the lowest nodes.
  [[nodiscard]] std::vector<IdleGap> node_gaps(const Bits& nodes) const;

  // Groups the free cores of the given open nodes by their gaps, in no particular order.
  [[nodiscard]] std::vector<IdleGap> core_gaps(const Bits& nodes) const;

  [[nodiscard]] bool has_calendar() const { return calendar_ != nullptr; }

 private:
  [[nodiscard]] Mask free_in(const Lane& lane, Mask bits) const {
    return bits == 0 ? 0 : lane.free_through(interval_, bits, budget_);
  }
  [[nodiscard]] bool may_hold_on_few_nodes(const Term& term, std::int64_t max_nodes) const;
  [[nodiscard]] bool has_idle_nodes(const Term& term) const;
  [[nodiscard]] std::int64_t copies_by_kind(const Term& term, Word nodes) const;
  [[nodiscard]] std::int64_t copies_on_shared(const Term& term, Index node) const;
  [[nodiscard]] Interval bounds() const;

  const ResourceGraph* graph_;
  SearchBudget* budget_;
  const Calendar* calendar_ = nullptr;
  Interval interval_;
  bool idle_only_ = false;  // the demand shares no node with another job
};

// What one call of copies_by_count() counts for.
inline Steps steps_to_count_copies(const Term& term, const UnitTree& unit_tree) {
  return (1 + std::ssize(term.leaf_amounts)) * (6 + Steps{words_for(unit_tree.units.size())});
}

// Returns how many copies of a term with leaf amounts fit in a node. `free(type, units)` says which of those
// units are free, and `free_amount(type)` how much of a pool is.
template <class FreeUnitsOf, class FreeAmountOf>
std::int64_t copies_by_count(const Term& term, const UnitTree& unit_tree, FreeUnitsOf free,
                             FreeAmountOf free_amount) {
  std::int64_t copies = term.is_node() ? 1 : largest_amount;
  for (const auto& [type, amount] : term.leaf_amounts) {
    std::int64_t present = amount_in(unit_tree.pools, type) > 0 ? free_amount(type) : 0;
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
