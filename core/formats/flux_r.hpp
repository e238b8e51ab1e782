// Flux's resource set, R (RFC 20).
#pragma once

#include <string>
#include <string_view>

#include "core/match/cluster_spec.hpp"

namespace tutti {

// As a running Flux gives it. Throws InputError.
ClusterSpec read_flux_r(std::string_view json);

// Someone may have typed it, so this also refuses ranks with no cores listed, and keys that look misspelt.
ClusterSpec read_flux_r_file(std::string_view json, std::string_view origin);

// One line of JSON. Matcher::subset gives the ClusterSpec of a match.
std::string write_flux_r(const ClusterSpec& cluster);

}  // namespace tutti
