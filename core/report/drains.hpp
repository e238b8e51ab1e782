// How much of a cluster its drains take, over time.
#pragma once

#include <vector>

#include "core/protocol/views.hpp"

namespace tutti::report {

// The spans do not overlap, and a host that is in several drains counts once.
std::vector<LoadView> drained_spans(const ClusterView& cluster);

}  // namespace tutti::report
