// Prints JSON so that the text in it cannot take over a terminal, or reorder what the terminal shows.
#pragma once

#include <string_view>

namespace tutti {

// Writes to standard output, with escapes for what is not printable if that is a terminal.
void print_json_text(std::string_view json);

}  // namespace tutti
