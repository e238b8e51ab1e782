#include "core/formats/yaml_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "core/formats/json.hpp"
#include "core/formats/unprintable.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::size_t longest_flow_line = 100;

// A scalar that is `quoted` must stay text even if it looks like a number or a boolean.
std::string yaml_scalar(std::string_view text, bool is_text) {
  const auto is_safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_./+-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  constexpr std::array<std::string_view, 6> booleans{"true", "false", "yes", "no", "on", "off"};
  const std::string word = lower_case(text);
  const bool is_plain =
      !text.empty() && std::ranges::all_of(text, is_safe) && text[0] != '-' && word != "null";
  const bool changes_kind =
      is_text && is_plain &&
      (std::isdigit(static_cast<unsigned char>(text[0])) != 0 || std::ranges::count(booleans, word) > 0);
  return is_plain && !changes_kind ? std::string(text) : escape_unprintable(json_string(text));
}

bool suits_a_block(const Value& value) {
  const auto is_printable = [](std::string_view line) {
    return std::ranges::all_of(split(line, '\t'),
                               [](std::string_view piece) { return printable(piece) == piece; });
  };
  const std::string& text = value.text;
  return value.is_scalar() && text.find('\n') != std::string::npos &&
         std::isspace(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(split(text, '\n'), is_printable);
}

bool has_block(const Value& value) {
  return suits_a_block(value) || std::ranges::any_of(value.items, has_block);
}

std::string flow_text(const Value& value) {
  if (value.is_null()) return "null";
  if (value.is_scalar()) return yaml_scalar(value.text, value.quoted);
  std::vector<std::string> items;
  items.reserve(value.items.size());
  for (const Value& item : value.items)
    items.push_back((value.is_map() ? yaml_scalar(item.key, false) + ": " : "") + flow_text(item));
  return fmt::format("{}{}{}", value.is_map() ? '{' : '[', fmt::join(items, ", "),
                     value.is_map() ? '}' : ']');
}

void append_block(std::string& yaml, std::string_view text, const std::string& indent) {
  yaml += !text.ends_with('\n') ? " |-\n" : text.ends_with("\n\n") ? " |+\n" : " |\n";
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (const auto line : split(text, '\n')) yaml += line.empty() ? "\n" : fmt::format("{}{}\n", indent, line);
}

void append_items(std::string& yaml, const Value& container, const std::string& indent, bool continues_line);

// The line so far ends with the value's key or dash.
void append_value(std::string& yaml, const Value& value, const std::string& indent, bool follows_dash) {
  if (suits_a_block(value)) return append_block(yaml, value.text, indent);
  const std::string flow = flow_text(value);
  if (value.items.empty() || (!has_block(value) && indent.size() + flow.size() <= longest_flow_line)) {
    yaml += fmt::format(" {}\n", flow);
    return;
  }
  yaml += follows_dash ? ' ' : '\n';
  append_items(yaml, value, indent, follows_dash);
}

void append_items(std::string& yaml, const Value& container, const std::string& indent, bool continues_line) {
  for (const Value& item : container.items) {
    if (!std::exchange(continues_line, false)) yaml += indent;
    yaml += container.is_map() ? yaml_scalar(item.key, false) + ':' : "-";
    append_value(yaml, item, indent + "  ", container.is_list());
  }
}

}  // namespace

std::string to_yaml(const Value& map) {
  std::string yaml;
  append_items(yaml, map, "", false);
  return yaml;
}

}  // namespace tutti
