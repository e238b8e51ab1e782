// Fluxion's resource graphs, in the JSON Graph Format.
#pragma once

#include <string_view>
#include <variant>

#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"

namespace tutti {

// A JGF document, or an R. An R whose `scheduling` key holds a full graph of the same nodes gives that graph,
// with the R's properties and lifetime. Throws InputError.
std::variant<ClusterSpec, GraphSpec> read_json_cluster(std::string_view json, std::string_view origin);

}  // namespace tutti
