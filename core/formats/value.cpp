#include "core/formats/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

[[noreturn]] void fail_as_not(const Value& value, std::string_view wanted) {
  const std::string found = value.is_scalar() ? excerpt(value.text)
                            : value.is_list() ? "a list"
                            : value.is_map()  ? "a map"
                                              : "empty";
  if (value.is_option)
    throw InputError(fmt::format("{} must be {}, but is {}", value.place(), wanted, found));
  value.fail(fmt::format("{} must be {}, but is {}", value.key.empty() ? "this" : excerpt(value.key), wanted,
                         found));
}

template <class Number>
bool parse_whole_scalar(const Value& value, Number& number) {
  const char* const end = value.text.data() + value.text.size();
  const auto parsed = std::from_chars(value.text.data(), end, number);
  return value.is_scalar() && parsed.ec == std::errc{} && parsed.ptr == end;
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

std::span<const Value> Value::as_one_or_more() const { return is_list() ? as_list() : std::span(this, 1); }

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
  using Int64Range = std::numeric_limits<std::int64_t>;
  if (max < Int64Range::max()) fail_as_not(*this, fmt::format("a whole number from {} to {}", min, max));
  fail_as_not(*this,
              min > Int64Range::min() ? fmt::format("a whole number of at least {}", min) : "a whole number");
}

std::string Value::place() const {
  if (!origin) return {};
  return line > 0 && !origin->empty() ? fmt::format("{}:{}", *origin, line) : *origin;
}

void Value::fail(std::string_view message) const {
  const auto where = place();
  throw InputError(fmt::format("{}{}{}", where, where.empty() ? "" : ": ", message));
}

Value option_value(std::string_view option, std::string key, std::string text) {
  return {.kind = Value::Kind::scalar,
          .is_option = true,
          .key = std::move(key),
          .text = std::move(text),
          .origin = std::make_shared<const std::string>(option)};
}

}  // namespace tutti
