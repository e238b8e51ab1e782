#include "broker/daemon/policy_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/formats/toml.hpp"

namespace tutti::broker {
namespace {

std::string inline_toml(const Value& value);

std::vector<std::string> assignments_in(const Value& table) {
  std::vector<std::string> lines;
  for (const Value& member : table.items) {
    // Each host may mount the files elsewhere.
    if (table.key != "files" || member.key != "folder")
      lines.push_back(fmt::format("{} = {}", toml_key(member.key), inline_toml(member)));
  }
  // A user's default bank is the first that lists the user.
  if (table.key != "banks") std::ranges::sort(lines);
  return lines;
}

std::string inline_toml(const Value& value) {
  if (value.is_map()) return fmt::format("{{{}}}", fmt::join(assignments_in(value), ", "));
  if (!value.is_list()) return value.quoted ? toml_string(value.text) : value.text;
  std::vector<std::string> items(value.items.size());
  std::ranges::transform(value.items, items.begin(), inline_toml);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

std::string policy_text_of(const Value& file) {
  std::string text;
  for (const char* name : {"policy", "queues", "banks", "links", "timing", "bounds", "files"}) {
    const Value* tables = file.find(name);
    for (const Value& table : tables != nullptr ? tables->as_one_or_more() : std::span<const Value>{}) {
      if (const auto lines = assignments_in(table); !lines.empty())
        text += fmt::format("{}\n{}\n\n",
                            tables->is_list() ? fmt::format("[[{}]]", name) : fmt::format("[{}]", name),
                            fmt::join(lines, "\n"));
    }
  }
  return text;
}

}  // namespace tutti::broker
