#include "core/formats/pbs_directives.hpp"

#include <cctype>

#include "core/formats/directive_words.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::string_view pbs_prefix = "#PBS";
// A '#' within a word belongs to it, as in "nodes=2#excl".
constexpr DirectiveQuoting pbs_quoting{.escapes = DirectiveQuoting::Escapes::nothing,
                                       .comments_within_words = false};

}  // namespace

bool is_pbs_directive(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with(pbs_prefix) || line == pbs_prefix) return false;
  const auto next = static_cast<unsigned char>(line[pbs_prefix.size()]);
  return std::isalnum(next) == 0 && next != '_';
}

std::vector<std::vector<Value>> read_pbs_directives(std::string_view script, std::string_view origin,
                                                    std::vector<std::string>& notes) {
  std::vector<std::vector<Value>> directives;
  Value directive{.origin = std::make_shared<const std::string>(origin)};
  const auto lines = split(script, '\n');
  bool in_header = true;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const auto bare = trimmed(lines[at]);
    if (!bare.empty() && bare[0] != '#' && bare[0] != ':') in_header = false;
    if (!is_pbs_directive(bare)) continue;
    directive.line = static_cast<int>(at) + 1;
    if (!in_header) {
      notes.push_back(directive.place() + ": as in qsub, a #PBS line that follows a command is a comment");
      break;
    }
    directive.text = bare.substr(pbs_prefix.size());
    while (directive.text.ends_with('\\') && at + 1 < lines.size()) {
      directive.text.pop_back();
      const auto more = lines[++at];
      directive.text += more.substr(0, more.find_last_not_of(" \t") + 1);
    }
    directives.push_back(directive_words(directive, pbs_quoting));
  }
  return directives;
}

std::vector<std::string> split_pbs_list(std::string_view list) {
  std::vector<std::string> items(1);
  char quote = 0;
  for (const char letter : list) {
    if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'') && items.back().ends_with('=')) {
      quote = letter;
    } else if (quote == 0 && letter == ',') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  std::erase(items, "");
  return items;
}

}  // namespace tutti
