// Flux's resource set, R (RFC 20).
#pragma once

#include <string>
#include <string_view>

#include "core/formats/value.hpp"
#include "core/match/cluster_spec.hpp"

namespace tutti {

// Both throw InputError.
ClusterSpec read_flux_r(std::string_view json, std::string_view origin = "R");
ClusterSpec read_flux_r(const Value& document);

// One line of JSON. Matcher::subset gives the ClusterSpec of a match.
std::string write_flux_r(const ClusterSpec& cluster);

}  // namespace tutti
