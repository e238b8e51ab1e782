#include "core/files/patterns.hpp"

#include <fnmatch.h>

#include <ranges>

#include "core/model/text.hpp"

namespace tutti::files {
namespace {

bool path_matches(const std::vector<std::string>& pieces, std::string_view path) {
  const auto names = split(path, '/');
  // Whether the pieces so far match the first that many names.
  std::vector<bool> matched(names.size() + 1);
  matched[0] = true;
  for (const std::string& piece : pieces) {
    std::vector<bool> next(matched.size());
    for (std::size_t count = 0; count < matched.size(); ++count) {
      if (piece == "**") {
        next[count] = matched[count] || (count > 0 && next[count - 1]);
      } else if (count > 0 && matched[count - 1]) {
        next[count] = ::fnmatch(piece.c_str(), std::string(names[count - 1]).c_str(), 0) == 0;
      }
    }
    matched = std::move(next);
  }
  return matched.back();
}

}  // namespace

bool name_matches(std::string_view pattern, const std::string& name) {
  return name == pattern || ::fnmatch(std::string(pattern).c_str(), name.c_str(), FNM_PERIOD) == 0;
}

void IgnoreRules::add(const std::string& folder, std::string_view text) {
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF"; text.starts_with(byte_order_mark))
    text.remove_prefix(byte_order_mark.size());
  for (std::string_view line : split(text, '\n')) {
    while (line.ends_with('\r') || (line.ends_with(' ') && !line.ends_with("\\ "))) line.remove_suffix(1);
    if (line.empty() || line.starts_with('#')) continue;
    Rule rule{.folder = folder.empty() ? "" : folder + '/',
              .negates = line.starts_with('!'),
              .only_folders = line.ends_with('/')};
    line.remove_prefix(rule.negates ? 1 : 0);
    line.remove_suffix(rule.only_folders ? 1 : 0);
    if (line.find('/') == std::string_view::npos) rule.pieces.emplace_back("**");
    for (const std::string_view piece : split(line, '/')) {
      if (!piece.empty()) rule.pieces.emplace_back(piece);
    }
    if (line.ends_with("/**")) rule.pieces.emplace_back("*");  // what is inside the folder, and not itself
    if (!line.empty()) rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::ignores(const std::string& path, bool is_folder) const {
  for (const Rule& rule : rules_ | std::views::reverse) {
    if (path.starts_with(rule.folder) && (is_folder || !rule.only_folders) &&
        path_matches(rule.pieces, std::string_view(path).substr(rule.folder.size())))
      return !rule.negates;
  }
  return false;
}

}  // namespace tutti::files
