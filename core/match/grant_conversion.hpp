// Converts between allocations, which hold positions in one graph, and descriptions that name hosts and ids.
#pragma once

#include <optional>

#include "core/match/allocation.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/grant.hpp"

namespace tutti::match {

// These implement Matcher::describe, Matcher::resolve and Matcher::subset, which describe them.
Grant grant_of(const ResourceGraph& graph, const Allocation& allocation);
std::optional<Allocation> allocation_of(const ResourceGraph& graph, const Grant& grant);
ClusterSpec cluster_of(const ResourceGraph& graph, const Allocation& allocation);

}  // namespace tutti::match
