#include "core/formats/json.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "core/formats/document_limits.hpp"
#include "core/formats/pasted_text.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

class JsonLoader {
 public:
  JsonLoader(std::string_view text, std::string_view origin)
      : text_(text),
        counted_(std::string_view(text_).begin()),
        origin_(std::make_shared<const std::string>(origin)) {}

  Value load() {
    Value root{.line = 1, .origin = origin_};
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document;
    try {
      document = parser.iterate(text_);
      read(document.get_value(), root, 0);
    } catch (const simdjson::simdjson_error& error) {
      Value{.line = line_, .origin = origin_}.fail(fmt::format("not valid JSON: {}", error.what()));
    }
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
      root.fail("not valid JSON: text follows the value");
    }
    return root;
  }

 private:
  using Type = simdjson::ondemand::json_type;

  void read(simdjson::ondemand::value source, Value& value, std::size_t depth) {
    const auto token = source.raw_json_token();
    line_ += static_cast<int>(std::count(counted_, token.begin(), '\n'));
    counted_ = token.begin();
    value.line = line_;
    value.origin = origin_;
    size_limit_.add_value(value, depth);

    const Type type = source.type();
    if (type == Type::object) {
      value.kind = Value::Kind::map;
      value.items.reserve(4);
      for (simdjson::ondemand::field member : source.get_object()) {
        value.items.emplace_back().key = member.unescaped_key().value();
        read(member.value(), value.items.back(), depth + 1);
      }
      refuse_repeated_keys(value);
    } else if (type == Type::array) {
      value.kind = Value::Kind::list;
      for (auto item : source.get_array()) read(item.value(), value.items.emplace_back(), depth + 1);
    } else if (trimmed(token) != "null") {
      value.kind = Value::Kind::scalar;
      value.quoted = type == Type::string;
      value.text = value.quoted ? source.get_string().value() : trimmed(token);
      // simdjson validates a token only when the token is read.
      if (type == Type::number) source.get_double().value();
      if (type == Type::boolean || type == Type::null) source.get_bool().value();
    }
  }

  simdjson::padded_string text_;
  std::string_view::iterator counted_;
  int line_ = 1;
  std::shared_ptr<const std::string> origin_;
  DocumentSizeLimit size_limit_;
};

// JSON is stricter than from_chars: no 010, .5 or 5.
bool is_json_number(std::string_view text) {
  double number = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), number);
  if (read.ec != std::errc{} || read.ptr != text.data() + text.size() || !std::isfinite(number)) return false;
  const auto digits = text.substr(text.starts_with('-') ? 1 : 0);
  const auto digit_at = [&](std::size_t at) {
    return at < digits.size() && digits[at] >= '0' && digits[at] <= '9';
  };
  const auto point = digits.find('.');
  return digit_at(0) && (digits[0] != '0' || !digit_at(1)) &&
         (point == std::string_view::npos || digit_at(point + 1));
}

// JSON cannot carry a byte that is part of no UTF-8 character, so each of those is spelled out, as in "\xff".
std::string with_stray_bytes_escaped(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::string_view character = text.substr(0, std::max(std::countl_one(lead), 1));
    const bool stray = lead >= 0x80 && !simdjson::validate_utf8(character);
    valid += stray ? fmt::format("\\x{:02x}", lead) : std::string(character);
    text.remove_prefix(stray ? 1 : character.size());
  }
  return valid;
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
             !value.quoted && (lower == "true" || lower == "false" || is_json_number(value.text))) {
    json += lower;
  } else {
    append_json_string(json, value.text);
  }
}

}  // namespace

Value load_json(std::string_view text, std::string_view origin) {
  try {
    return JsonLoader(text, origin).load();
  } catch (const InputError&) {
    refuse_json_comment(text, origin);
    refuse_markdown_fence(text, origin);
    throw;
  }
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
  if (!simdjson::validate_utf8(text)) return append_json_string(json, with_stray_bytes_escaped(text));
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
