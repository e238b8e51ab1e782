// Works out which resources a script's tasks take on one cluster, from the kinds of node that it may use.
#pragma once

#include <optional>
#include <string>

#include "core/match/resource_graph.hpp"
#include "core/match/search_budget.hpp"
#include "core/model/request.hpp"
#include "core/model/task_layout.hpp"

namespace tutti::match {

// Replaces the resources of a demand that has `tasks`, and sets its `shares_nodes` and `charge`. The job gets
// as few nodes as hold it, unless it says how many. A job that is too large gets resources that show the
// matcher what is short. Returns a refusal only for what resources cannot express.
std::optional<std::string> fit_tasks(const ResourceGraph& graph, const AllocationRules& rules, Demand& demand,
                                     SearchBudget& budget);

}  // namespace tutti::match
