#include "core/match/constraint.hpp"

#include <string_view>

namespace tutti::match {
namespace {

// Narrows `nodes` to those that have the property or, for "^name", to those that lack it.
void keep_with_property(const ResourceGraph& graph, std::string_view property, Bits& nodes,
                        SearchBudget& budget) {
  const bool negated = property.starts_with('^');
  const auto& properties = graph.topology().properties;
  const auto found = properties.find(property.substr(negated ? 1 : 0));
  budget.spend(4 * steps_to_look_up);
  if (negated && found == properties.end()) return;
  budget.spend(2 * graph.steps_for_node_set());
  Bits having(graph.node_count());
  if (found != properties.end()) having.add(found->second);
  negated ? nodes -= having : nodes &= having;
}

}  // namespace

Bits nodes_meeting(const ResourceGraph& graph, const Constraint& constraint, SearchBudget& budget) {
  using Op = Constraint::Op;
  budget.spend(2 * graph.steps_for_node_set());
  const auto everything = [&] { return Bits(graph.node_count(), graph.all_nodes()); };
  // As in Flux, an `or` of no terms admits every node.
  const bool unites = constraint.op == Op::hostlist || constraint.op == Op::ranks ||
                      (constraint.op == Op::any && !constraint.terms.empty());
  Bits nodes = unites ? Bits(graph.node_count()) : everything();
  const auto combine = [&](const Bits& other) {
    budget.spend(2 * graph.steps_for_node_set());
    unites ? nodes |= other : nodes &= other;
  };

  for (const auto& term : constraint.terms) combine(nodes_meeting(graph, term, budget));
  for (const auto& value : constraint.values) {
    if (constraint.op == Op::properties) keep_with_property(graph, value, nodes, budget);
    if (constraint.op == Op::hostlist) combine(graph.names().among_hosts(value, budget));
    if (constraint.op == Op::ranks) combine(graph.names().among_ranks(value, budget));
  }
  return constraint.op == Op::negate ? everything() - nodes : nodes;
}

}  // namespace tutti::match
