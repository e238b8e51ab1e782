// Shares idle nodes out among several claims on whole nodes.
#pragma once

#include <cstdint>
#include <span>

#include "core/match/availability.hpp"

namespace tutti::match {

struct WholeNodeRequest {
  Availability availability;
  Interval interval;  // claims whose stretches do not overlap may have the same node
  Bits candidates;
  std::int64_t count = 0;
  Bits nodes;  // the result
};

// Gives each claim its count, and returns null, or returns the first claim that is left short. Each starts
// with the nodes that the policy prefers, and gives one up to another when it can get a substitute. That is
// bipartite matching by augmenting paths, a set at a time, and is exact when all the stretches overlap.
const WholeNodeRequest* assign_nodes(std::span<WholeNodeRequest> requests, MatchPolicy policy);

}  // namespace tutti::match
