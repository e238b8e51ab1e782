#pragma once

#include <string>
#include <string_view>

#include "core/formats/value.hpp"

namespace tutti {

// Throws InputError for bad syntax, a repeated key, or a tree past the limits in value.hpp.
Value load_json(std::string_view text, std::string_view origin);

// On one line. A scalar that is not quoted and reads as a JSON number or boolean stays one.
std::string to_json(const Value& value);

// In double quotes.
std::string json_string(std::string_view text);
void append_json_string(std::string& json, std::string_view text);

}  // namespace tutti
