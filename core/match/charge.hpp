// Works out what a request counts for against limits, before it is known which nodes it will get.
#pragma once

#include "core/match/compiled_request.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/size.hpp"

namespace tutti::match {

Charge charge_of(const ResourceGraph& graph, const CompiledRequest& compiled, SearchBudget& budget);

}  // namespace tutti::match
