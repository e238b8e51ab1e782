// Reads and writes R, Flux's format for a set of resources (RFC 20).
#pragma once

#include <string>
#include <string_view>

#include "core/match/cluster_spec.hpp"

namespace tutti {

// Reads an R that came from a running Flux. Throws InputError.
ClusterSpec read_flux_r(std::string_view json);

// Reads an R that a person may have typed, so this also refuses ranks without cores and keys
// that look misspelt.
ClusterSpec read_flux_r_file(std::string_view json, std::string_view origin);

// Returns one line of JSON. To write the R of a match, get its ClusterSpec from Matcher::subset().
std::string write_flux_r(const ClusterSpec& cluster);

}  // namespace tutti
