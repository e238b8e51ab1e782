#include "core/match/fewest_nodes.hpp"

#include <algorithm>
#include <span>

#include "core/match/charge.hpp"
#include "core/match/demand_set.hpp"
#include "core/model/bisect.hpp"

namespace tutti::match {
namespace {

// Could the terms come to touch more than that many nodes?
bool may_spread_past(std::span<const Term> terms, std::int64_t nodes) {
  if (std::ranges::all_of(terms, [](const Term& term) { return term.is_node() || term.license; }))
    return false;
  for (const Term& term : terms) {
    if (term.license) continue;
    nodes -= term.count.max;
    if (nodes < 0 || !term.from_nodes()) return true;
  }
  return false;
}

}  // namespace

void keep_to_fewest_nodes(const ResourceGraph& graph, const std::shared_ptr<CompiledRequest>& compiled,
                          SearchBudget& budget) {
  if (compiled->unsatisfiable) return;
  const std::int64_t own_limit = compiled->max_nodes;
  const std::int64_t charged = charge_of(graph, *compiled, budget).most.nodes;
  if (charged >= own_limit || !may_spread_past(compiled->terms, charged)) return;

  const auto fits_on = [&](std::int64_t nodes) {
    compiled->max_nodes = nodes;
    return DemandSet(graph, {{compiled, {Time{}, Time{}}}}, budget).fits({});
  };
  if (!fits_on(charged)) {
    if (!fits_on(own_limit)) return;
    const auto enough = std::min<std::int64_t>(own_limit, graph.node_count());
    compiled->max_nodes = compiled->nodes_needed = bisect(enough, charged, fits_on);
  }
  compiled->limited_by_charge = true;
}

}  // namespace tutti::match
