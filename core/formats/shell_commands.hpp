// Finds the simple commands of a shell script, well enough to tell what it uses. Nothing is expanded.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

struct ShellWord {
  std::string text;  // without its quotes; a command substitution in it leaves "$()"
  int line = 0;
};

struct ShellCommand {
  std::vector<ShellWord> words;  // never empty
  bool is_data = false;          // a line of a here-document, as one word
};

// Visits the commands in the order in which they end, so one within $(...) comes before the one around it.
// Comments are left out. Any text is accepted, so a script in another language gives rough results.
void each_shell_command(std::string_view script, const std::function<void(const ShellCommand&)>& visit);

// The letters, digits and '_' that the text starts with.
std::string_view leading_variable_name(std::string_view text);

}  // namespace tutti
