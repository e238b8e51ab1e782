// Generates shell completion scripts for a program with subcommands. They come from the same description as
// the parser, so the two cannot disagree.
#pragma once

#include <map>
#include <string>

#include "core/command/command.hpp"

namespace tutti {

// For a value or a first operand that --help shows by this name, such as ID, the shell offers the lines that
// `PROGRAM completion LIST` prints.
using WordLists = std::map<std::string, std::string, std::less<>>;

std::string bash_completion(const Command& program, const WordLists& lists);
std::string zsh_completion(const Command& program, const WordLists& lists);

}  // namespace tutti
