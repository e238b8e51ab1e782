#include "core/formats/flux_directives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/formats/directive_words.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::string_view flux_tag = "flux:";
constexpr DirectiveQuoting flux_quoting{.escapes = DirectiveQuoting::Escapes::quote_and_backslash,
                                        .triple_quotes = true,
                                        .need_quotes = "();<>|&"};

// The lines that have the sentinel, without it. They must all have the same one, and no command between them.
std::vector<Value> flux_directive_lines(std::string_view script, std::string_view origin) {
  std::vector<Value> lines;
  Value place{.origin = std::make_shared<const std::string>(origin)};
  std::string_view sentinel;
  std::string_view comment_mark;
  int first_command = 0;
  for (const auto line : split(script, '\n')) {
    ++place.line;
    const auto text = after_flux_sentinel(line);
    if (!text) {
      if (first_command == 0 && !line.starts_with(comment_mark) && !trimmed(line).empty())
        first_command = place.line;
      continue;
    }
    const auto own = line.substr(0, line.size() - text->size());
    if (lines.empty()) {
      sentinel = own;
      const auto prefix = own.substr(0, own.size() - flux_tag.size());
      comment_mark = prefix.substr(0, prefix.find_last_not_of(" \t") + 1);
    }
    if (first_command != 0) {
      place.fail(fmt::format("as in flux batch, directives end at the command on line {}; move this one up",
                             first_command));
    }
    if (own != sentinel) {
      place.fail(
          fmt::format("as in flux batch, every directive must start with {}; to turn one off, put '#' "
                      "after the colon",
                      excerpt(sentinel)));
    }
    lines.emplace_back(place).text = *text;
  }
  return lines;
}

// The triple quote that the line leaves open at its end, if any.
std::string_view open_triple_quote(std::string_view text) {
  for (const std::string_view quote : {R"(""")", "'''"}) {
    if (text.ends_with(quote) && text.find(quote) == text.size() - quote.size()) return quote;
  }
  return {};
}

// Adds the lines of a value in triple quotes to the line that opens it, less that line's indent. Returns how
// many lines that took.
std::size_t join_quoted_lines(Value& first, std::span<const Value> later) {
  const auto quote = open_triple_quote(first.text);
  if (quote.empty()) return 0;
  const auto indent = first.text.substr(0, first.text.find_first_not_of(" \t"));
  for (int count = 1; const Value& line : later) {
    if (line.line != first.line + count) break;
    if (count > 1) first.text += '\n';
    first.text.append(line.text, line.text.starts_with(indent) ? indent.size() : 0);
    if (trimmed(line.text).ends_with(quote)) return static_cast<std::size_t>(count);
    ++count;
  }
  first.fail(fmt::format("the quote {} is not closed; each of its lines must be a directive", quote));
}

}  // namespace

std::optional<std::string_view> after_flux_sentinel(std::string_view line) {
  const auto word = std::ranges::find_if(
      line, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
  const std::string_view rest(word, line.end());
  if (!rest.starts_with(flux_tag) && !rest.starts_with("FLUX:")) return std::nullopt;
  return rest.substr(flux_tag.size());
}

std::vector<std::vector<Value>> read_flux_directives(std::string_view script, std::string_view origin) {
  auto lines = flux_directive_lines(script, origin);
  std::vector<std::vector<Value>> directives;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    Value& line = lines[at];
    line.text.erase(line.text.find_last_not_of(" \t") + 1);
    at += join_quoted_lines(line, std::span{lines}.subspan(at + 1));
    directives.push_back(directive_words(line, flux_quoting));
  }
  return directives;
}

}  // namespace tutti
