#include "core/match/constraint.hpp"

#include <string_view>

namespace tutti::match {
namespace {

Bits nodes_with_property(const ResourceGraph& graph, std::string_view property) {
  const bool negated = property.starts_with('^');
  const auto& properties = graph.topology().properties;
  Bits nodes(graph.node_count());
  if (const auto found = properties.find(property.substr(negated ? 1 : 0)); found != properties.end()) {
    nodes.add(found->second);
  }
  return negated ? Bits(graph.node_count(), graph.all_nodes()) - nodes : nodes;
}

}  // namespace

Bits nodes_meeting(const ResourceGraph& graph, const Constraint& constraint) {
  using Op = Constraint::Op;
  const auto everything = [&] { return Bits(graph.node_count(), graph.all_nodes()); };
  // As in Flux, an `or` of no terms admits every node.
  const bool unites = constraint.op == Op::hostlist || constraint.op == Op::ranks ||
                      (constraint.op == Op::any && !constraint.terms.empty());
  Bits nodes = unites ? Bits(graph.node_count()) : everything();
  const auto combine = [&](const Bits& other) { unites ? nodes |= other : nodes &= other; };

  for (const auto& term : constraint.terms) combine(nodes_meeting(graph, term));
  for (const auto& value : constraint.values) {
    if (constraint.op == Op::properties) combine(nodes_with_property(graph, value));
    if (constraint.op == Op::hostlist) combine(graph.names().among_hosts(value));
    if (constraint.op == Op::ranks) combine(graph.names().among_ranks(value));
  }
  return constraint.op == Op::negate ? everything() - nodes : nodes;
}

}  // namespace tutti::match
