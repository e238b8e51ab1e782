// Implements DemandSet::exact: recognises the demands that greedy placement is sure to meet
// whenever they can be met.
#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "core/match/demand_set.hpp"

namespace tutti::match {
namespace {

// Is it certain that no greedy choice inside this term spoils a later choice?
bool greedy_is_exact(const ResourceGraph& graph, const Term& term) {
  if (!term.leaf_amounts.empty() || term.is_whole_nodes()) return true;
  if (!term.slot && graph.type(term.type).even_size == 0) return false;
  if (term.with.size() <= 1) return term.with.empty() || greedy_is_exact(graph, term.with.front());
  return std::ranges::all_of(term.with, [&](const Term& child) {
    const auto& type = graph.type(child.type);
    return !child.slot && type.leaf && type.even_size > 0;
  });
}

// Is greedy placement exact for these demands, which are all needed at some one moment?
bool is_exact_together(const ResourceGraph& graph, std::span<const CompiledDemand* const> demands) {
  std::vector<const Term*> terms;
  for (const CompiledDemand* demand : demands) {
    // Licences are alike, and have no bearing on the other terms.
    for (const auto& term : demand->compiled->terms) {
      if (!term.license) terms.push_back(&term);
    }
  }
  if (std::ranges::all_of(terms, &Term::is_whole_nodes)) return true;
  const bool limited = std::ranges::any_of(demands, [&](const CompiledDemand* demand) {
    return demand->compiled->max_nodes < graph.node_count();
  });
  if (terms.size() == 1) return limited ? !terms[0]->leaf_amounts.empty() : greedy_is_exact(graph, *terms[0]);

  // Slots that need the same amounts are interchangeable. So are the whole nodes beside them, if every node
  // holds equally many slots.
  const Term& slot = **std::ranges::find_if_not(terms, &Term::is_whole_nodes);
  const bool even_nodes =
      std::ranges::adjacent_find(slot.copies_in_kind, std::not_equal_to{}) == slot.copies_in_kind.end();
  const auto interchangeable = [&](const Term* term) {
    if (term->usable_nodes != slot.usable_nodes) return false;
    return term->is_whole_nodes() ? even_nodes : !term->is_node() && term->leaf_amounts == slot.leaf_amounts;
  };
  const auto same_conditions = [&](const CompiledDemand* demand) {
    return demand->interval == demands.front()->interval &&
           demand->compiled->idle_nodes_only == demands.front()->compiled->idle_nodes_only;
  };
  return !limited && !slot.leaf_amounts.empty() && goes_to_nodes(graph, slot, 0) &&
         std::ranges::all_of(demands, same_conditions) && std::ranges::all_of(terms, interchangeable);
}

}  // namespace

bool DemandSet::exact() const {
  if (decided_by_count_) return true;
  std::vector<const CompiledDemand*> by_start;
  by_start.reserve(demands_.size());
  for (const auto& demand : demands_) by_start.push_back(&demand);
  std::ranges::sort(by_start, {}, [](const CompiledDemand* demand) { return demand->interval.start; });

  // Demands that no chain of overlaps joins are independent.
  for (auto first = by_start.begin(); first != by_start.end();) {
    Time first_end = (*first)->interval.end;
    Time last_end = first_end;
    auto next = first + 1;
    for (; next != by_start.end() && (*next)->interval.start < last_end; ++next) {
      if ((*next)->interval.start >= first_end) return false;
      first_end = std::min(first_end, (*next)->interval.end);
      last_end = std::max(last_end, (*next)->interval.end);
    }
    if (!is_exact_together(*graph_, {first, next})) return false;
    first = next;
  }
  return true;
}

}  // namespace tutti::match
