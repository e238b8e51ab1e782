#include "core/command/completion.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>

#include "core/model/text.hpp"

namespace tutti {
namespace {

std::string option_words(const Command& command) {
  std::string words;
  for (const auto& option : all_options(command)) words += " --" + option.name;
  return words;
}

// Returns the words that the first operand may be: "user cluster" for the usage "user|cluster NAME". The
// result is empty if the operand may be any word.
std::string choices_in(const std::string& usage) {
  const std::string first = usage.substr(0, usage.find(' '));
  return first.find('|') == std::string::npos ? "" : boost::replace_all_copy(first, "|", " ");
}

}  // namespace

std::string bash_completion(const Command& program) {
  std::string names;
  std::string cases;
  for (const auto& command : program.subcommands) {
    names += fmt::format(" {}", last_word(command));
    cases += fmt::format("      {}) options='{}' names='{}'; break ;;\n", last_word(command),
                         option_words(command), choices_in(command.operands));
  }
  return fmt::format(R"(_{0}() {{
  local word current=${{COMP_WORDS[COMP_CWORD]}} options='{1}' names='{2}'
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in
{3}    esac
  done
  [[ $current == -* ]] && names=$options
  mapfile -t COMPREPLY < <(compgen -W "$names" -- "$current")
}}
complete -o default -F _{0} {0}
)",
                     program.name, option_words(program), names, cases);
}

std::string zsh_completion(const Command& program) {
  std::string names;
  std::string cases;
  for (const auto& command : program.subcommands) {
    names += "\n  " + quoted_for_shell(fmt::format("{}:{}", last_word(command), command.summary));
    cases += fmt::format("  {}) _arguments", last_word(command));
    for (const auto& option : all_options(command)) {
      const auto value = option.value.empty() ? "" : ":value:_files";
      cases += " " + quoted_for_shell(fmt::format("*--{}[{}]{}", option.name,
                                                  boost::replace_all_copy(option.help, ":", "\\:"), value));
    }
    if (const auto choices = choices_in(command.operands); !choices.empty())
      cases += fmt::format(" '1:word:({})'", choices);
    cases += " '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef {}
local -a names=({})
local at=2
while (( at < CURRENT )) && [[ $words[at] == -* || $words[at-1] == --config ]]; do (( at++ )); done
if (( at == CURRENT )); then
  if [[ $words[at-1] == --config ]]; then _files; else _describe command names; fi
  return
fi
shift $(( at - 1 )) words
(( CURRENT -= at - 1 ))
case $words[1] in
{}esac
)",
                     program.name, names, cases);
}

}  // namespace tutti
