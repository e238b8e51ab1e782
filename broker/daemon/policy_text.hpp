// The tables of a broker's file that must be the same on every broker of a federation.
#pragma once

#include <string>

#include "core/formats/value.hpp"

namespace tutti::broker {

// Returns them as TOML that does not depend on the file's comments, layout or order of keys.
std::string policy_text_of(const Value& file);

}  // namespace tutti::broker
