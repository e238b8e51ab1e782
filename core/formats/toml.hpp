// TOML as a tree of values, to be read with strict.hpp.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/formats/value.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti {

// Tables keep the file's order. Both throw InputError.
Value load_toml(std::string_view text, std::string_view origin);
Value read_toml_file(const std::filesystem::path& path);

// In quotes, for a file that is being written.
std::string toml_string(std::string_view text);

// In quotes only if it needs them.
std::string toml_key(std::string_view name);

}  // namespace tutti
