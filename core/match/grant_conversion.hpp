// Allocations by name. Matcher describes each of these.
#pragma once

#include <optional>

#include "core/match/allocation.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/grant.hpp"

namespace tutti::match {

Grant grant_of(const ResourceGraph& graph, const Allocation& allocation);
std::optional<Allocation> allocation_of(const ResourceGraph& graph, const Grant& grant);
ClusterSpec cluster_of(const ResourceGraph& graph, const Allocation& allocation);

}  // namespace tutti::match
