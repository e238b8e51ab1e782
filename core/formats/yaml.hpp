#pragma once

#include <string_view>

#include "core/formats/value.hpp"

namespace tutti {

// One YAML or JSON document. Expands aliases and `<<`. Throws InputError for bad syntax, a repeated key, a
// second document, or a tree past the limits in value.hpp. An empty text is null.
Value load_yaml(std::string_view text, std::string_view origin);

}  // namespace tutti
