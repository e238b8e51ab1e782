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

// Empty if there is none. The usage may have brackets and dots, as "[ID...]" does.
std::string list_for(std::string_view usage, const WordLists& lists) {
  usage.remove_prefix(usage.starts_with('[') ? 1 : 0);
  const auto found = lists.find(usage.substr(0, usage.find_first_of(" .]")));
  return found == lists.end() ? "" : found->second;
}

std::string zsh_action(const Command& program, const std::string& list) {
  return list.empty() ? "_files"
                      : fmt::format("{{compset -P \"*,\"; compadd -- $({} completion {} 2>/dev/null)}}",
                                    program.name, list);
}

// As `_arguments` takes it. The = after the name allows both "--on alpha" and "--on=alpha".
std::string zsh_option(const Command& program, const Option& option, const WordLists& lists) {
  std::string help = option.help;
  for (const std::string special : {"\\", ":", "[", "]"}) boost::replace_all(help, special, '\\' + special);
  if (option.value.empty()) return fmt::format("*--{}[{}]", option.name, help);
  return fmt::format("*--{}=[{}]:value:{}", option.name, help,
                     zsh_action(program, list_for(option.value, lists)));
}

// As in " --state:states --job:jobs".
std::string option_lists(const Command& command, const WordLists& lists) {
  std::string words;
  for (const auto& option : command.options) {
    if (const std::string list = list_for(option.value, lists); !list.empty())
      words += fmt::format(" --{}:{}", option.name, list);
  }
  return words;
}

}  // namespace

std::string bash_completion(const Command& program, const WordLists& lists) {
  std::string names;
  std::string cases;
  for (const auto& command : program.subcommands) {
    names += fmt::format(" {}", last_word(command));
    cases += fmt::format("      {}) options='{}' names='{}' list='{}' lists='{}'; break ;;\n",
                         last_word(command), option_words(command), choices_in(command.operands),
                         list_for(command.operands, lists), option_lists(command, lists));
  }
  return fmt::format(R"(_{0}() {{
  local word current=${{COMP_WORDS[COMP_CWORD]}} options='{1}' names='{2}' list= lists= done=
  local previous=${{COMP_WORDS[COMP_CWORD-1]}} config=()
  [[ $current == = ]] && current=
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD-2]}}
  [[ $COMP_LINE =~ --config[=\ ]([^\ ]+) ]] && config=(--config "${{BASH_REMATCH[1]}}")
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in
{3}    esac
  done
  for word in $lists; do
    [[ $previous == "${{word%:*}}" ]] && list=${{word#*:}}
  done
  if [[ $current == -* ]]; then
    names=$options
  elif [[ $list ]]; then
    names=$({0} completion "$list" "${{config[@]}}" 2>/dev/null)
    [[ $current == *,* ]] && done=${{current%,*}}, current=${{current##*,}}
  fi
  mapfile -t COMPREPLY < <(compgen -P "$done" -W "$names" -- "$current")
}}
complete -o default -F _{0} {0}
)",
                     program.name, option_words(program), names, cases);
}

std::string zsh_completion(const Command& program, const WordLists& lists) {
  std::string names;
  std::string cases;
  for (const auto& command : program.subcommands) {
    names += "\n  " + quoted_for_shell(fmt::format("{}:{}", last_word(command), command.summary));
    cases += fmt::format("  {}) _arguments", last_word(command));
    for (const auto& option : all_options(command))
      cases += " " + quoted_for_shell(zsh_option(program, option, lists));
    if (const auto choices = choices_in(command.operands); !choices.empty())
      cases += fmt::format(" '1:word:({})'", choices);
    cases += fmt::format(" '*:operand:{}' ;;\n", zsh_action(program, list_for(command.operands, lists)));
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
