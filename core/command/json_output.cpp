#include "core/command/json_output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "core/formats/unprintable.hpp"

namespace tutti {

void print_json_text(std::string_view json) {
  static const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  to_terminal ? fmt::print("{}", escape_unprintable(json)) : fmt::print("{}", json);
}

}  // namespace tutti
