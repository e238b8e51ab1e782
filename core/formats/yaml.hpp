// Loads YAML, or JSON, as a tree of values.
#pragma once

#include <string_view>

#include "core/formats/value.hpp"

namespace tutti {

// Loads one document, and expands aliases and `<<`. An empty text gives null. Throws InputError for bad
// syntax, a repeated key, a second document, or a tree past the limits in value.hpp.
Value load_yaml(std::string_view text, std::string_view origin);

}  // namespace tutti
