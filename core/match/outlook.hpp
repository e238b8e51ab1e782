// A calendar through one stretch of time: what stays free, and which of it a policy would take first.
#pragma once

#include <cstdint>
#include <vector>

#include "core/match/calendar.hpp"
#include "core/match/match_policy.hpp"
#include "core/match/term.hpp"

namespace tutti::match {

// Nodes, or cores of one node, that would be left with equal idle gaps.
struct Spell {
  Seconds length{};
  Index node = 0;  // for cores
  Word members;
};

class Availability {
 public:
  // The empty cluster.
  explicit Availability(const ResourceGraph& graph) : graph_(&graph) {}
  Availability(const Calendar& calendar, Interval stretch)
      : graph_(&calendar.graph()), calendar_(&calendar), stretch_(stretch) {}

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }

  // Those of the nodes that nobody uses.
  [[nodiscard]] Mask idle(Word nodes) const {
    return calendar_ != nullptr ? calendar_->used(nodes.index).free_through(stretch_, nodes.bits)
                                : nodes.bits;
  }

  // Those that nobody has whole, less some that have no core left for a term that needs one.
  [[nodiscard]] Mask open(Word nodes, const Term& term) const {
    if (calendar_ == nullptr) return nodes.bits;
    const Mask open = calendar_->whole(nodes.index).free_through(stretch_, nodes.bits);
    return term.portion_of(TypeId::core) > 0 ? calendar_->saturated(nodes.index).free_through(stretch_, open)
                                             : open;
  }

  // Of an open node, or the frame.
  [[nodiscard]] Mask free_units(Index node, Word units) const {
    return calendar_ != nullptr ? calendar_->units(node, units.index).free_through(stretch_, units.bits)
                                : units.bits;
  }
  [[nodiscard]] std::int64_t free_memory(Index node) const {
    return calendar_ != nullptr ? calendar_->free_memory(node, stretch_) : graph_->shape_of(node).memory_mb;
  }

  // Could the nodes hold the minimum of a term that is met from them? For whole nodes and for a term with
  // portions the answer is exact. For others only a no is.
  [[nodiscard]] bool may_hold(const Term& term) const;

  // `count` of the idle nodes given, or all if there are no more.
  [[nodiscard]] Bits choose(Bits nodes, std::int64_t count, MatchPolicy policy) const;

  // The idle nodes given, tightest first and then lowest.
  [[nodiscard]] std::vector<Spell> node_spells(const Bits& nodes) const;

  // The free cores of the open nodes given, in no order.
  [[nodiscard]] std::vector<Spell> core_spells(const Bits& nodes) const;

  [[nodiscard]] bool has_calendar() const { return calendar_ != nullptr; }

 private:
  [[nodiscard]] bool has_idle_nodes(const Bits& nodes, std::int64_t count) const;
  [[nodiscard]] std::int64_t copies_by_kind(const Term& term, Word nodes) const;
  [[nodiscard]] std::int64_t copies_on_shared(const Term& term, Index node) const;
  [[nodiscard]] Interval bounds() const;

  const ResourceGraph* graph_;
  const Calendar* calendar_ = nullptr;
  Interval stretch_;
};

// How many copies of a term with portions fit in a shape, given `free(type, units)` and its free memory.
template <class FreeUnits, class FreeMemory>
std::int64_t copies_by_count(const Term& term, const Shape& shape, FreeUnits free, FreeMemory free_memory) {
  std::int64_t copies = term.is_node() ? 1 : largest_amount;
  for (const auto& [type, amount] : term.portions) {
    std::int64_t present = type == TypeId::memory && shape.memory_mb > 0 ? free_memory() : 0;
    if (const Bits* units = shape.units_of(type)) {
      for (Index word = 0; word < units->words(); ++word)
        present += std::popcount(free(type, Word{word, (*units)[word]}));
    }
    if (present < amount) return 0;
    copies = std::min(copies, present / amount);
  }
  return copies;
}

}  // namespace tutti::match
