// Turns one node of a ClusterSpec into the vertices and the pools that it has.
#pragma once

#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"

namespace tutti::match {

// The first vertex is the node. Throws InputError for a node that is past the limits.
GraphSpec graph_of(const NodeSpec& node);

// Its memory, and its generic resources that are not shares of a GPU.
Amounts pools_in(const NodeSpec& node);

}  // namespace tutti::match
