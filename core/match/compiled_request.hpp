// A request prepared for matching against one graph: all that can be known about it without
// looking at the calendar.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/match/calendar.hpp"
#include "core/match/resource_graph.hpp"
#include "core/match/shortfall.hpp"
#include "core/match/term.hpp"
#include "core/model/request.hpp"

namespace tutti::match {

struct CompiledRequest {
  ResourceRequest request;
  bool smallest_nodes = false;  // these two are as in Demand
  bool fewest_nodes = false;
  bool idle_nodes_only = false;  // the demand shares no node with another job

  // Why the request can never fit, if compiling showed that already. The members below
  // are then not to be used.
  std::optional<Shortfall> unsatisfiable;
  std::vector<Term> terms;
  Bits eligible;  // the nodes that its constraint and partition admit
  std::int64_t max_nodes = most_nodes;
  bool limited_by_charge = false;  // `max_nodes` comes from `fewest_nodes`, rather than from the partition
  std::int64_t nodes_needed = 0;   // set if that limit had to be above what counting alone would charge
  Seconds max_duration = forever;
  ClusterLoad least_load;  // a lower bound on what it takes
  Steps steps_to_copy = 0;
};

// Leaves `fewest_nodes` to keep_to_fewest_nodes().
CompiledRequest compile_request(const ResourceGraph& graph, const Demand& demand, SearchBudget& budget);

// What it counts for to copy a request. Comparing or hashing one costs less.
Steps steps_to_copy(const ResourceRequest& request);

// Is the term met from the nodes beneath that unit of the outer tree, rather than from the outer tree's own
// units? Unit 0 is the whole cluster.
bool goes_to_nodes(const ResourceGraph& graph, const Term& term, Index outer_unit);

}  // namespace tutti::match
