#include <simdjson.h>

#include <algorithm>

#include "core/formats/value_checks.hpp"
#include "core/formats/yaml.hpp"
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
    budget_.spend(value, depth);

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
      // Reading a token is what checks it.
      if (type == Type::number) source.get_double().value();
      if (type == Type::boolean || type == Type::null) source.get_bool().value();
    }
  }

  simdjson::padded_string text_;
  std::string_view::iterator counted_;
  int line_ = 1;
  std::shared_ptr<const std::string> origin_;
  ValueBudget budget_;
};

}  // namespace

Value load_json(std::string_view text, std::string_view origin) { return JsonLoader(text, origin).load(); }

}  // namespace tutti
