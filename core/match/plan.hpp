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

struct Plan {
  Request request;
  bool smallest_nodes = false;

  std::optional<Shortfall> flaw;  // why it can never fit, if that shows already; the rest is then unset
  std::vector<Term> terms;
  Bits eligible;  // by its constraint and partition
  std::int64_t max_nodes = most_nodes;
  Seconds max_duration = forever;
  Load least_load;
};

Plan make_plan(const ResourceGraph& graph, const Request& request, bool smallest_nodes);

// The nodes that meet a constraint. Throws InputError for a malformed host list or id set.
Bits nodes_meeting(const ResourceGraph& graph, const Constraint& constraint);

// Is the term met from the nodes beneath that unit of the frame, rather than from the frame's own units?
bool goes_to_nodes(const ResourceGraph& graph, const Term& term, Index frame_unit);

Charge charge_of(const ResourceGraph& graph, const Plan& plan);

}  // namespace tutti::match
