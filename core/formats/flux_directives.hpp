// Finds the directives of Flux RFC 36 in a script, and splits them into words.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

// What follows "flux:" or "FLUX:", if only spaces and punctuation come before it in the line.
std::optional<std::string_view> after_flux_sentinel(std::string_view line);

// Returns the words of each directive. Throws InputError.
std::vector<std::vector<Value>> read_flux_directives(std::string_view script, std::string_view origin);

}  // namespace tutti
