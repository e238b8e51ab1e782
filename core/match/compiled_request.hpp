// A request worked out against one graph: all that can be known of it without looking at the calendar.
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
  Request request;
  bool smallest_nodes = false;

  std::optional<Shortfall>
      unsatisfiable;  // why it can never fit, if that shows already; the rest is then unset
  std::vector<Term> terms;
  Bits eligible;  // by its constraint and partition
  std::int64_t max_nodes = most_nodes;
  Seconds max_duration = forever;
  ClusterLoad least_load;
};

CompiledRequest compile_request(const ResourceGraph& graph, const Request& request, bool smallest_nodes);

// Is the term met from the nodes beneath that unit of the frame, rather than from the frame's own units?
bool goes_to_nodes(const ResourceGraph& graph, const Term& term, Index outer_unit);

}  // namespace tutti::match
