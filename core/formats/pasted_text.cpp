#include "core/formats/pasted_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/value.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

[[noreturn]] void refuse_pasted(std::string_view text, std::size_t offset, std::string_view origin,
                                std::string_view message) {
  Value{.line = static_cast<int>(std::ranges::count(text.substr(0, offset), '\n')) + 1,
        .origin = std::make_shared<const std::string>(origin)}
      .fail(message);
}

// Returns the length of the string, literal or single character of JSON that the text starts with, or 0.
std::size_t json_token_length(std::string_view text) {
  if (text.starts_with('"')) {
    std::size_t at = 1;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    return at < text.size() ? at + 1 : 0;
  }
  for (const std::string_view literal : {"true", "false", "null"}) {
    if (text.starts_with(literal)) return literal.size();
  }
  return text.substr(0, 1).find_first_of("{}[]:, \t\r\n0123456789+-.eE") == 0 ? 1 : 0;
}

}  // namespace

void refuse_markdown_fence(std::string_view text, std::string_view origin) {
  const auto fence = trimmed(text).starts_with("```") ? text.find('`') : text.find("\n```");
  if (fence == std::string_view::npos) return;
  refuse_pasted(text, fence + 1, origin,
                "``` is a Markdown code fence; keep only the text between the fences");
}

void refuse_json_comment(std::string_view text, std::string_view origin) {
  std::size_t at = 0;
  while (const auto length = json_token_length(text.substr(at))) at += length;
  const auto mark = text.substr(at, 2);
  const auto before = trimmed(text.substr(0, at));
  if ((mark != "//" && mark != "/*") || !(before.empty() || before.starts_with('{'))) return;
  refuse_pasted(text, at, origin,
                fmt::format("{} starts a comment, which JSON does not allow; remove it", mark));
}

}  // namespace tutti
