// Keeps the text in JSON from taking over a terminal, or reordering what that shows.
#pragma once

#include <string>
#include <string_view>

namespace tutti {

// Returns JSON with the same value, in which each character that is not printable is an escape, as in
// "\u202e". JSON itself asks for that only below U+0020. The text must be valid UTF-8.
std::string escape_unprintable(std::string_view json);

}  // namespace tutti
