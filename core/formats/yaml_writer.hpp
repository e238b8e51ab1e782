// Writes a tree of values as YAML for people to read and edit. A script stays a block of its own lines, where
// libyaml's emitter would quote it as one line for the sake of a trailing space.
#pragma once

#include <string>

#include "core/formats/value.hpp"

namespace tutti {

// The value must be a map. Whatever is not printable comes out as an escape.
std::string to_yaml(const Value& map);

}  // namespace tutti
