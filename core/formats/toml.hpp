// Loads TOML as a tree of values, which value_readers.hpp helps to read, and quotes text for writing TOML.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/formats/value.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti {

// A table's members keep the file's order. Both functions throw InputError.
Value load_toml(std::string_view text, std::string_view origin);
Value read_toml_file(const std::filesystem::path& path);

// Returns the text as a quoted TOML string.
std::string toml_string(std::string_view text);

// Returns the name as a TOML key, quoted only if it needs to be.
std::string toml_key(std::string_view name);

}  // namespace tutti
