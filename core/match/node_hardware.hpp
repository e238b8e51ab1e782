// Finds the nodes that have the type of GPU and the hardware threads that a request names.
#pragma once

#include <optional>

#include "core/match/resource_graph.hpp"
#include "core/match/search_budget.hpp"
#include "core/match/shortfall.hpp"
#include "core/model/request.hpp"

namespace tutti::match {

struct NodeHardware {
  std::optional<Bits> nodes;  // absent if every node will do
  // What the request's GPUs must be. It stays `gpu` if the cluster has several of the types that the request
  // names; the caller may then ask for each in turn.
  TypeId gpu_type = TypeId::gpu;
  std::optional<Shortfall> lack;  // set if no node has it
};

NodeHardware find_hardware(const ResourceGraph& graph, const ResourceRequest& request, SearchBudget& budget);

}  // namespace tutti::match
