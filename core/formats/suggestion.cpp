#include "core/formats/suggestion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/model/text.hpp"

namespace tutti {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    auto diagonal = row[0]++;
    for (std::size_t at = 1; at <= to.size(); ++at) {
      const auto replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest_name(std::string_view written,
                                             std::span<const std::string_view> known) {
  auto plain = lower_case(written.substr(0, 64));
  std::ranges::replace(plain, '_', '-');
  const auto distance = [&](std::string_view name) { return edit_distance(plain, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && distance(*nearest) <= std::max<std::size_t>(2, plain.size() / 3))
    return *nearest;
  const auto longer = std::ranges::find_if(known, [&](auto name) { return name.starts_with(plain); });
  return longer == known.end() ? std::nullopt : std::optional{*longer};
}

std::string suggestion(std::string_view written, std::span<const std::string_view> known) {
  if (const auto nearest = nearest_name(written, known)) return fmt::format("did you mean '{}'?", *nearest);
  return known.empty() ? "none is expected here" : fmt::format("expected one of: {}", fmt::join(known, ", "));
}

}  // namespace tutti
