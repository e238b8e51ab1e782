// Generates shell completion scripts for a program with subcommands. They come from the same description as
// the parser, so the two cannot disagree.
#pragma once

#include <string>

#include "core/command/command.hpp"

namespace tutti {

std::string bash_completion(const Command& program);
std::string zsh_completion(const Command& program);

}  // namespace tutti
