// Reads a cluster from the [resource] table of a Flux instance's TOML configuration.
#pragma once

#include "core/formats/value.hpp"
#include "core/match/cluster_spec.hpp"

namespace tutti {

// Reads `config`, or else the R file at `path`, and drops the hosts in `exclude`. Throws InputError.
ClusterSpec read_flux_config(const Value& document);

}  // namespace tutti
