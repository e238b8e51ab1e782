// Puts into words why demands do not fit, as in "needs 3 nodes, and 2 are free".
#pragma once

#include "core/match/demand_set.hpp"
#include "core/match/shortfall.hpp"

namespace tutti::match {

// Call this only for a set that does not fit in that context.
Shortfall explain(const DemandSet& set, const MatchContext& context);

}  // namespace tutti::match
