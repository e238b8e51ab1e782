#include "core/formats/value_readers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/suggestion.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {

void allow_keys(const Value& map, std::span<const std::string_view> keys) {
  for (const auto& member : map.as_map()) {
    if (std::ranges::find(keys, member.key) != keys.end()) continue;
    const auto where = map.key.empty() ? "" : " in " + excerpt(map.key);
    member.fail(
        fmt::format("unknown key {}{}; {}", excerpt(member.key), where, suggestion(member.key, keys)));
  }
}

Seconds as_duration(const Value& value, BareNumber bare) {
  return parsed(value, [bare](std::string_view text) { return parse_duration(text, bare); });
}

std::optional<Seconds> as_optional_limit(const Value& value, BareNumber bare) {
  const auto limit = as_duration(value, bare);
  return limit == Seconds{0} || limit == forever ? std::nullopt : std::optional{limit};
}

std::chrono::microseconds as_fine_duration(const Value& value) {
  return parsed(value, [](std::string_view text) { return parse_fine_duration(text); });
}

std::string idset_in(const Value& map, std::string_view key) {
  const auto* ids = map.find(key);
  return ids != nullptr ? to_idset(parsed(*ids, parse_idset)) : "";
}

std::filesystem::path as_path(const Value& value) {
  return std::filesystem::path(*value.origin).parent_path() / value.as_text();
}

std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices) {
  const auto chosen = std::ranges::find(choices, lower_case(trimmed(text)));
  if (chosen != choices.end()) return static_cast<std::size_t>(chosen - choices.begin());
  throw InputError(fmt::format("{} is not known; {}", excerpt(text), suggestion(text, choices)));
}

}  // namespace tutti
