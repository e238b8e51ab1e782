// Keeps a request to the nodes that it is charged for; see Demand::fewest_nodes.
#pragma once

#include <memory>

#include "core/match/compiled_request.hpp"

namespace tutti::match {

// Lowers the request's limit on nodes to its charge. Counting can charge too few nodes, as when slots of
// 5, 5 and 6 cores are to share nodes of 8. The limit and the charge then rise to the fewest nodes on which
// the request fits the empty cluster.
void keep_to_fewest_nodes(const ResourceGraph& graph, const std::shared_ptr<CompiledRequest>& compiled,
                          SearchBudget& budget);

}  // namespace tutti::match
