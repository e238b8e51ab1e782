#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/formats/yaml.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

[[noreturn]] void fail_as_not(const Value& value, std::string_view wanted) {
  const std::string found = value.is_scalar() ? excerpt(value.text)
                            : value.is_list() ? "a list"
                            : value.is_map()  ? "a map"
                                              : "empty";
  value.fail(fmt::format("{} must be {}, but is {}", value.key.empty() ? "this" : excerpt(value.key), wanted,
                         found));
}

template <class Number>
bool parse_whole_scalar(const Value& value, Number& number) {
  const char* const end = value.text.data() + value.text.size();
  const auto parsed = std::from_chars(value.text.data(), end, number);
  return value.is_scalar() && parsed.ec == std::errc{} && parsed.ptr == end;
}

// JSON is stricter than from_chars: no 010, .5 or 5.
bool is_json_number(const Value& value) {
  double number = 0;
  if (!parse_whole_scalar(value, number) || !std::isfinite(number)) return false;
  const auto digits = std::string_view(value.text).substr(value.text.starts_with('-') ? 1 : 0);
  const auto digit_at = [&](std::size_t at) {
    return at < digits.size() && digits[at] >= '0' && digits[at] <= '9';
  };
  const auto point = digits.find('.');
  return digit_at(0) && (digits[0] != '0' || !digit_at(1)) &&
         (point == std::string_view::npos || digit_at(point + 1));
}

void append_json_value(std::string& json, const Value& value) {
  if (value.is_null()) {
    json += "null";
  } else if (!value.is_scalar()) {
    json += value.is_map() ? '{' : '[';
    for (const auto& item : value.items) {
      if (&item != &value.items.front()) json += ',';
      if (value.is_map()) {
        append_json_string(json, item.key);
        json += ':';
      }
      append_json_value(json, item);
    }
    json += value.is_map() ? '}' : ']';
  } else if (const auto lower = lower_case(value.text);
             !value.quoted && (lower == "true" || lower == "false" || is_json_number(value))) {
    json += lower;
  } else {
    append_json_string(json, value.text);
  }
}

}  // namespace

const Value* Value::find(std::string_view name) const {
  const auto members = as_map();
  const auto member = std::ranges::find(members, name, &Value::key);
  return member == members.end() || member->is_null() ? nullptr : &*member;
}

const Value& Value::at(std::string_view name) const {
  if (const auto* member = find(name)) return *member;
  fail(key.empty() ? fmt::format("'{}' is missing", name)
                   : fmt::format("{} has no '{}'", excerpt(key), name));
}

std::span<const Value> Value::as_map() const {
  if (!is_map()) fail_as_not(*this, "a map of keys and values");
  return items;
}

std::span<const Value> Value::as_list() const {
  if (!is_list()) fail_as_not(*this, "a list");
  return items;
}

const std::string& Value::as_text() const {
  if (!is_scalar()) fail_as_not(*this, "text");
  return text;
}

std::vector<std::string> Value::as_texts() const {
  if (is_scalar()) return {text};
  std::vector<std::string> texts;
  for (const auto& item : as_list()) texts.push_back(item.as_text());
  return texts;
}

bool Value::as_bool() const {
  const auto word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail_as_not(*this, "true or false");
}

double Value::as_number() const {
  double number = 0;
  if (!parse_whole_scalar(*this, number) || !std::isfinite(number)) fail_as_not(*this, "a number");
  return number;
}

std::int64_t Value::as_integer(std::int64_t min, std::int64_t max) const {
  std::int64_t number = 0;
  bool whole = parse_whole_scalar(*this, number);
  // Programs that have only one kind of number write 4.0.
  if (double real = 0; !whole && parse_whole_scalar(*this, real) && std::abs(real) < 0x1p53) {
    number = static_cast<std::int64_t>(real);
    whole = real == std::trunc(real);
  }
  if (whole && number >= min && number <= max) return number;
  using Limits = std::numeric_limits<std::int64_t>;
  if (max < Limits::max()) fail_as_not(*this, fmt::format("a whole number from {} to {}", min, max));
  fail_as_not(*this,
              min > Limits::min() ? fmt::format("a whole number of at least {}", min) : "a whole number");
}

std::string Value::place() const {
  if (!origin) return {};
  return line > 0 && !origin->empty() ? fmt::format("{}:{}", *origin, line) : *origin;
}

void Value::fail(std::string_view message) const {
  const auto where = place();
  throw InputError(fmt::format("{}{}{}", where, where.empty() ? "" : ": ", message));
}

std::string to_json(const Value& value) {
  std::string json;
  append_json_value(json, value);
  return json;
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

void append_json_string(std::string& json, std::string_view text) {
  if (!simdjson::validate_utf8(text)) return append_json_string(json, printable(text));
  json += '"';
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(letter));
      continue;
    }
    if (letter == '"' || letter == '\\') json += '\\';
    json += letter;
  }
  json += '"';
}

}  // namespace tutti
