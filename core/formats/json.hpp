// Converts between JSON text and a tree of values, and quotes strings for JSON.
#pragma once

#include <string>
#include <string_view>

#include "core/formats/value.hpp"

namespace tutti {

// Throws InputError for bad syntax, a repeated key, or a tree past the limits in value.hpp.
Value load_json(std::string_view text, std::string_view origin);

// Returns one line of JSON. An unquoted scalar that is a valid JSON number or boolean is written as one, and
// any other scalar as a string.
std::string to_json(const Value& value);

// These escape the text and put it in double quotes.
std::string json_string(std::string_view text);
void append_json_string(std::string& json, std::string_view text);

}  // namespace tutti
