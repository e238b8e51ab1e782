// Builds a map of values, key by key, as a job file would have them.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "core/formats/value.hpp"

namespace tutti {

class MapBuilder {
 public:
  static Value scalar(std::string text) {
    return {.kind = Value::Kind::scalar, .text = std::move(text), .origin = origin()};
  }
  // Text that must not be written as a number or a boolean, whatever it looks like.
  static Value quoted(std::string text) {
    Value value = scalar(std::move(text));
    value.quoted = true;
    return value;
  }
  static Value list() { return {.kind = Value::Kind::list, .origin = origin()}; }

  // Each of these leaves the key out if its value is empty, 0 or false.
  MapBuilder& text(std::string key, const std::string& text) {
    return text.empty() ? *this : put(std::move(key), scalar(text));
  }
  MapBuilder& words(std::string key, const std::string& text) {
    return text.empty() ? *this : put(std::move(key), quoted(text));
  }
  MapBuilder& count(std::string key, std::int64_t count) {
    return text(std::move(key), count == 0 ? "" : fmt::to_string(count));
  }
  MapBuilder& flag(std::string key, bool flag) { return text(std::move(key), flag ? "true" : ""); }
  MapBuilder& nested(std::string key, Value value) {
    return value.items.empty() ? *this : put(std::move(key), std::move(value));
  }

  MapBuilder& texts(std::string key, const auto& texts) {
    Value items = list();
    for (const auto& text : texts) items.items.push_back(quoted(std::string(text)));
    return nested(std::move(key), std::move(items));
  }

  MapBuilder& pairs(std::string key, const auto& pairs) {
    MapBuilder members;
    for (const auto& [name, value] : pairs) {
      const bool is_number = std::is_arithmetic_v<std::remove_cvref_t<decltype(value)>>;
      members.put(name, is_number ? scalar(fmt::to_string(value)) : quoted(fmt::to_string(value)));
    }
    return nested(std::move(key), members.map);
  }

  MapBuilder& put(std::string key, Value value) {
    value.key = std::move(key);
    map.items.push_back(std::move(value));
    return *this;
  }

  Value map{.kind = Value::Kind::map, .origin = origin()};

 private:
  static std::shared_ptr<const std::string> origin() {
    static const auto name = std::make_shared<const std::string>("the description");
    return name;
  }
};

}  // namespace tutti
