// Evaluates a request's constraint (Flux RFC 31) against a cluster's nodes.
#pragma once

#include "core/match/bits.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/request.hpp"

namespace tutti::match {

// Returns the nodes that meet the constraint. Throws InputError for a malformed host list or id set.
Bits nodes_meeting(const ResourceGraph& graph, const Constraint& constraint, SearchBudget& budget);

}  // namespace tutti::match
