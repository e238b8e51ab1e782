// Prints JSON so that the text in it cannot take over a terminal, or reorder what the terminal shows.
#pragma once

#include <string>
#include <string_view>

namespace tutti {

// Returns JSON with the same value, in which each character that is not printable is an escape, as in
// "\u202e". JSON itself asks for that only below U+0020. The text must be valid UTF-8.
std::string escape_unprintable(std::string_view json);

// Writes to standard output, with those escapes if that is a terminal.
void print_json_text(std::string_view json);

}  // namespace tutti
