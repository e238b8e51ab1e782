// Divides idle nodes among several requests for whole nodes, which may each accept different nodes.
#pragma once

#include <cstdint>
#include <span>

#include "core/match/availability.hpp"

namespace tutti::match {

struct WholeNodeRequest {
  Availability availability;
  Interval interval;  // requests whose intervals do not overlap may have the same node
  Bits candidates;
  std::int64_t count = 0;
  Bits nodes;  // the result
};

// Gives each request its count of nodes and returns null, or returns the first request that is left short.
// Each request starts with the nodes that the policy prefers, and gives a node up to another request when it
// can get a substitute. That is bipartite matching by augmenting paths, done a set of nodes at a time. It is
// exact when all the intervals overlap.
const WholeNodeRequest* assign_nodes(std::span<WholeNodeRequest> requests, MatchPolicy policy);

}  // namespace tutti::match
