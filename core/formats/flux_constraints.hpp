// Parses the query syntax of Flux RFC 35, as `--requires` takes it.
#pragma once

#include <string_view>

#include "core/model/request.hpp"

namespace tutti {

// Reads a query such as "ib (a100|h100) -host:n[1-4]". Throws InputError.
Constraint parse_flux_constraint(std::string_view query);

}  // namespace tutti
