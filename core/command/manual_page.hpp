// Generates a program's manual page, in roff. The page comes from the same description as the parser, so the
// two cannot disagree.
#pragma once

#include <string>

#include "core/command/command.hpp"

namespace tutti {

std::string manual_page(const Command& program);

}  // namespace tutti
