#include "core/formats/yaml.hpp"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <map>
#include <new>
#include <set>
#include <utility>

#include "core/formats/document_limits.hpp"
#include "core/formats/json.hpp"
#include "core/formats/pasted_text.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::string_view yaml_text(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// The event must be one that starts a value: a scalar, a list or a map.
std::string_view anchor_of(const yaml_event_t& event) {
  if (event.type == YAML_SCALAR_EVENT) return yaml_text(event.data.scalar.anchor);
  if (event.type == YAML_SEQUENCE_START_EVENT) return yaml_text(event.data.sequence_start.anchor);
  return yaml_text(event.data.mapping_start.anchor);
}

// Builds the tree from libyaml's events, so that a limit stops the parser as soon as it is passed.
class YamlLoader {
 public:
  YamlLoader(std::string_view text, std::string_view origin)
      : text_(text), origin_(std::make_shared<const std::string>(origin)) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(
        &parser_, reinterpret_cast<const yaml_char_t*>(text.empty() ? "" : text.data()), text.size());
  }
  YamlLoader(const YamlLoader&) = delete;
  YamlLoader& operator=(const YamlLoader&) = delete;
  ~YamlLoader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Value load() {
    Value root = value_at(0);
    advance();
    while (advance() == YAML_DOCUMENT_START_EVENT) {
      advance();
      Value document = read(0);
      advance();
      if (document.is_null()) continue;
      if (!root.is_null()) document.fail("a second document starts here; keep one to a file");
      root = std::move(document);
    }
    return root;
  }

 private:
  [[nodiscard]] Value value_at(std::size_t lines_before) const {
    return {.line = static_cast<int>(lines_before) + 1, .origin = origin_};
  }

  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    if (parser_.error == YAML_READER_ERROR) {
      value_at(static_cast<std::size_t>(std::ranges::count(text_.substr(0, parser_.problem_offset), '\n')))
          .fail(fmt::format("{}; save the file as UTF-8 text", parser_.problem));
    }
    const auto context = parser_.context == nullptr ? ""
                                                    : fmt::format(" {} from line {}", parser_.context,
                                                                  parser_.context_mark.line + 1);
    value_at(parser_.problem_mark.line)
        .fail(fmt::format("not valid YAML or JSON: {}{}{}", parser_.problem, context,
                          invisible_character_hint()));
  }

  // A tab and a no-break space both look like spaces in an editor, and libyaml's message names neither.
  [[nodiscard]] std::string invisible_character_hint() const {
    if (text_.substr(std::min(parser_.problem_mark.index, text_.size())).starts_with('\t')) {
      return "; indent with spaces, not tabs";
    }
    const auto space = text_.find("\u00A0");
    if (space == std::string_view::npos) return "";
    return fmt::format("; line {} has a no-break space",
                       std::ranges::count(text_.substr(0, space), '\n') + 1);
  }

  // Reads the value that starts with the current event.
  Value read(std::size_t depth) {
    Value value = value_at(event_.start_mark.line);
    if (event_.type == YAML_ALIAS_EVENT) return read_alias(value, depth);
    const std::string anchor(anchor_of(event_));
    if (event_.type == YAML_SCALAR_EVENT) read_scalar(value);
    size_limit_.add_value(value, depth);
    if (event_.type == YAML_SEQUENCE_START_EVENT) {
      value.kind = Value::Kind::list;
      while (advance() != YAML_SEQUENCE_END_EVENT) value.items.push_back(read(depth + 1));
    } else if (event_.type == YAML_MAPPING_START_EVENT) {
      read_map(value, depth);
    }
    if (!anchor.empty()) anchors_[anchor] = copy(value, depth);
    return value;
  }

  void read_scalar(Value& value) const {
    const auto& scalar = event_.data.scalar;
    value.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    value.quoted = scalar.style != YAML_PLAIN_SCALAR_STYLE || yaml_text(scalar.tag) == YAML_STR_TAG;
    const bool null = value.text.empty() || value.text == "~" || lower_case(value.text) == "null";
    value.kind = null && !value.quoted ? Value::Kind::null : Value::Kind::scalar;
  }

  Value read_alias(const Value& place, std::size_t depth) {
    const std::string name(yaml_text(event_.data.alias.anchor));
    const auto anchor = anchors_.find(name);
    if (anchor == anchors_.end()) place.fail(fmt::format("no finished anchor is named {}", excerpt(name)));
    return copy(anchor->second, depth);
  }

  void read_map(Value& map, std::size_t depth) {
    map.kind = Value::Kind::map;
    std::vector<Value> merged;
    while (advance() != YAML_MAPPING_END_EVENT) {
      Value key = read(depth + 1);
      if (key.is_list() || key.is_map())
        key.fail("a key must be plain text; quote a value that starts with { or [");
      advance();
      Value member = read(depth + 1);
      member.key = std::move(key.text);
      member.line = key.line;
      (member.key == "<<" && !key.quoted ? merged : map.items).push_back(std::move(member));
    }
    refuse_repeated_keys(map);
    if (!merged.empty()) merge(map, merged);
  }

  // A map's own members win over merged ones, and earlier merged ones over later.
  static void merge(Value& map, const std::vector<Value>& merged) {
    std::set<std::string> present;
    for (const auto& member : map.items) present.insert(member.key);
    for (const auto& sources : merged) {
      for (const auto& source : sources.as_one_or_more()) {
        for (const auto& member : source.as_map()) {
          if (present.insert(member.key).second) map.items.push_back(member);
        }
      }
    }
  }

  Value copy(const Value& value, std::size_t depth) {
    count_tree(value, depth);
    return value;
  }

  void count_tree(const Value& value, std::size_t depth) {
    size_limit_.add_value(value, depth);
    for (const auto& item : value.items) count_tree(item, depth + 1);
  }

  std::string_view text_;
  std::shared_ptr<const std::string> origin_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, Value> anchors_;
  DocumentSizeLimit size_limit_;
};

Value load_as_yaml(std::string_view text, std::string_view origin) {
  // YAML would take a comment in JSON for a part of the key or value beside it.
  refuse_json_comment(text, origin);
  try {
    return YamlLoader(text, origin).load();
  } catch (const InputError&) {
    refuse_markdown_fence(text, origin);
    throw;
  }
}

}  // namespace

Value load_yaml(std::string_view text, std::string_view origin) {
  // libyaml reads YAML 1.1, which lacks JSON's surrogate pairs.
  if (trimmed(text).starts_with('{')) {
    try {
      return load_json(text, origin);
    } catch (const InputError&) {
      return load_as_yaml(text, origin);
    }
  }
  return load_as_yaml(text, origin);
}

}  // namespace tutti
