#include "core/match/node_hardware.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/model/text.hpp"

namespace tutti::match {
namespace {

template <class Predicate>
Bits nodes_of_kinds(const ResourceGraph& graph, SearchBudget& budget, Predicate is_wanted) {
  budget.spend(graph.steps_for_node_set());
  Bits nodes(graph.node_count());
  for (const NodeKind& kind : graph.topology().kinds) {
    budget.spend(steps_to_look_up + std::ssize(kind.nodes));
    if (is_wanted(kind.unit_tree)) nodes.add(kind.nodes);
  }
  return nodes;
}

Shortfall lack_of_gpu_type(const ResourceGraph& graph, const ResourceRequest& request) {
  std::vector<std::string> known;
  for (const TypeInfo& type : graph.topology().types) {
    if (type.gpu_type) known.push_back(type.name.substr(gpu_type_prefix.size()));
  }
  const std::string has = !graph.find_type("gpu") ? "has no GPUs"
                          : known.empty()         ? "names no types"
                                                  : fmt::format("has only {}", fmt::join(known, ", "));
  return {.resource = "gpu",
          .wanted = 1,
          .text = fmt::format("needs GPUs of type {}, and the cluster {}",
                              excerpt(fmt::to_string(fmt::join(request.gpu_types, " or "))), has)};
}

// Flux has no types of GPU, and its sites give nodes a property instead.
NodeHardware with_gpu_type(const ResourceGraph& graph, const ResourceRequest& request, SearchBudget& budget) {
  const Topology& topology = graph.topology();
  budget.spend(std::ssize(request.gpu_types) *
               (std::ssize(topology.types) + std::ssize(topology.properties)) * steps_to_look_up);
  std::vector<TypeId> types;
  for (const std::string& name : request.gpu_types) {
    if (const auto type = graph.find_type(std::string(gpu_type_prefix) + name)) types.push_back(*type);
  }
  NodeHardware found{nodes_of_kinds(graph, budget, [&](const UnitTree& kind) {
    return std::ranges::any_of(types, [&](TypeId type) { return kind.units_of(type) != nullptr; });
  })};
  if (types.size() == 1) found.gpu_type = types.front();
  for (const auto& [property, nodes] : topology.properties) {
    if (types.empty() && std::ranges::count(request.gpu_types, lower_case(property)) > 0)
      found.nodes->add(nodes);
  }
  if (found.nodes->none()) found.lack = lack_of_gpu_type(graph, request);
  return found;
}

}  // namespace

NodeHardware find_hardware(const ResourceGraph& graph, const ResourceRequest& request, SearchBudget& budget) {
  NodeHardware found = request.gpu_types.empty() ? NodeHardware{} : with_gpu_type(graph, request, budget);
  const std::int64_t threads = request.threads_per_core;
  if (threads <= 1 || found.lack) return found;

  const Bits threaded =
      nodes_of_kinds(graph, budget, [&](const UnitTree& kind) { return kind.threads_per_core >= threads; });
  found.nodes = found.nodes ? *found.nodes & threaded : threaded;
  if (threaded.none()) {
    found.lack = {
        .resource = "thread",
        .wanted = threads,
        .text = fmt::format("needs {} hardware threads in each core, and no node lists so many", threads)};
  }
  return found;
}

}  // namespace tutti::match
