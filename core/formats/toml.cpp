#include "core/formats/toml.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "core/formats/document_limits.hpp"
#include "core/formats/file.hpp"
#include "core/formats/json.hpp"
#include "core/formats/pasted_text.hpp"
#include "core/model/job.hpp"

namespace tutti {
namespace {

class TomlConverter {
 public:
  explicit TomlConverter(std::string_view origin) : origin_(std::make_shared<const std::string>(origin)) {}

  Value convert(const toml::node& node, std::string_view key = {}, std::size_t depth = 0) {
    Value value{.kind = Value::Kind::scalar,
                .quoted = node.is_string(),
                .line = static_cast<int>(node.source().begin.line),
                .key = std::string(key),
                .text = node.is_value() ? text_of(node) : "",
                .origin = origin_};
    size_limit_.add_value(value, depth);
    if (const auto* table = node.as_table()) {
      value.kind = Value::Kind::map;
      for (const auto& [name, member] : in_file_order(*table))
        value.items.push_back(convert(*member, name, depth + 1));
    } else if (const auto* array = node.as_array()) {
      value.kind = Value::Kind::list;
      for (const auto& item : *array) value.items.push_back(convert(item, {}, depth + 1));
    }
    return value;
  }

 private:
  using KeyAndNode = std::pair<std::string_view, const toml::node*>;

  static std::vector<KeyAndNode> in_file_order(const toml::table& table) {
    std::vector<KeyAndNode> members;
    for (const auto& [name, member] : table) members.emplace_back(name.str(), &member);
    std::ranges::sort(members, std::less{},
                      [](const KeyAndNode& member) { return member.second->source().begin; });
    return members;
  }

  static std::string text_of(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    std::ostringstream text;
    text << toml::toml_formatter(node);
    return text.str();
  }

  std::shared_ptr<const std::string> origin_;
  DocumentSizeLimit size_limit_;
};

}  // namespace

Value load_toml(std::string_view text, std::string_view origin) {
  try {
    return TomlConverter(origin).convert(toml::parse(text));
  } catch (const toml::parse_error& error) {
    refuse_markdown_fence(text, origin);
    throw InputError(fmt::format("{}:{}: {}", origin, error.source().begin.line, error.description()));
  }
}

Value read_toml_file(const std::filesystem::path& path) {
  return load_toml(read_file(path, 16 * mebibyte), path.string());
}

// TOML's basic strings have JSON's escapes.
std::string toml_string(std::string_view text) { return json_string(text); }

std::string toml_key(std::string_view name) {
  return is_plain_name(name) ? std::string(name) : toml_string(name);
}

}  // namespace tutti
