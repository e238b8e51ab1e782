// What is installed beside a program, made from its description so that the two cannot disagree.
#pragma once

#include <string>

#include "core/command/command.hpp"

namespace tutti {

std::string manual_page(const Command& program);

// Of a program with subcommands.
std::string bash_completion(const Command& program);
std::string zsh_completion(const Command& program);

}  // namespace tutti
