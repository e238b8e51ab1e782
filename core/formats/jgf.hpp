// Reads the resource graphs of Fluxion, Flux's scheduler, which are in the JSON Graph Format (JGF).
#pragma once

#include <string_view>
#include <variant>

#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"

namespace tutti {

// Reads a JGF document or an R. If the R's `scheduling` key holds a full graph of the same nodes, the result
// is that graph, with the R's properties and lifetime. Throws InputError.
std::variant<ClusterSpec, GraphSpec> read_json_cluster(std::string_view json, std::string_view origin);

}  // namespace tutti
