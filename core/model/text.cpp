#include "core/model/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <charconv>

namespace tutti {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n\f\v";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (std::size_t from = 0; !text.empty() && from <= text.size();) {
    const auto to = std::min(text.find(separator, from), text.size());
    fields.push_back(text.substr(from, to - from));
    from = to + 1;
  }
  return fields;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::optional<std::int64_t> parse_digits(std::string_view text) {
  std::int64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc{} || parsed.ptr != text.data() + text.size() || text.starts_with('-'))
    return std::nullopt;
  return number;
}

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 60);
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, [](unsigned char byte) { return std::iscntrl(byte) != 0; }, '?');
  return "'" + shown + (length < text.size() ? "...'" : "'");
}

std::string quoted_for_shell(std::string_view text) {
  return '\'' + boost::replace_all_copy(std::string(text), "'", R"('\'')") + '\'';
}

std::string printable(std::string_view text) {
  // fmt also escapes quotes and backslashes, which are harmless here.
  std::string shown;
  while (!text.empty()) {
    const auto chunk = text.substr(0, text.find_first_of("\"\\"));
    const auto quoted = fmt::format("{:?}", chunk);
    shown.append(quoted, 1, quoted.size() - 2).append(text.substr(chunk.size(), 1));
    text.remove_prefix(std::min(chunk.size() + 1, text.size()));
  }
  return shown;
}

}  // namespace tutti
