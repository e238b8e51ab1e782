#include "core/model/job_array.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::int64_t parse_array_number(std::string_view text, std::string_view what, std::int64_t least) {
  const auto number = parse_digits(trimmed(text));
  if (number && *number >= least && *number <= largest_array_index) return *number;
  throw InputError(
      fmt::format("{} must be a number from {} to {}, not {}; write it like 1-200%20 or 0,6,16-32:4", what,
                  least, largest_array_index, excerpt(trimmed(text))));
}

IndexRange parse_index_range(std::string_view text) {
  const auto colon = text.find(':');
  const std::string_view ends = text.substr(0, colon);
  const auto dash = ends.find('-');
  if (colon != std::string_view::npos && dash == std::string_view::npos)
    throw InputError(
        fmt::format("{} has a step but no range; write a range as 1-30", excerpt(trimmed(text))));
  IndexRange range{.first = parse_array_number(ends.substr(0, dash), "an index", 0)};
  range.last =
      dash == std::string_view::npos ? range.first : parse_array_number(ends.substr(dash + 1), "an index", 0);
  if (colon != std::string_view::npos) range.step = parse_array_number(text.substr(colon + 1), "a step", 1);
  if (range.last < range.first)
    throw InputError(fmt::format("{} runs backwards; put the lower index first", excerpt(trimmed(text))));
  return range;
}

}  // namespace

std::int64_t ArraySpec::size() const {
  std::int64_t sum = 0;
  for (const IndexRange& range : ranges) sum += range.size();
  return sum;
}

std::vector<std::int64_t> ArraySpec::indexes() const {
  std::vector<std::int64_t> all;
  all.reserve(static_cast<std::size_t>(size()));
  for (const auto& [first, last, step] : ranges) {
    for (std::int64_t index = first; index <= last; index += step) all.push_back(index);
  }
  return all;
}

ArrayExtent ArraySpec::extent() const {
  return first_extent.value_or(
      ArrayExtent{size(), ranges.front().first, ranges.back().last, ranges.size() == 1 ? ranges[0].step : 1});
}

bool ArraySpec::is_valid() const {
  std::int64_t below = -1;
  for (const auto& [first, last, step] : ranges) {
    if (first <= below || last < first || last > largest_array_index || step < 1 ||
        step > largest_array_index)
      return false;
    below = last;
  }
  return !ranges.empty() && size() <= most_array_members && throttle >= 0;
}

std::vector<IndexRange> index_ranges_of(std::span<const std::int64_t> indexes) {
  std::vector<IndexRange> ranges;
  while (!indexes.empty()) {
    const std::int64_t step = indexes.size() > 1 ? indexes[1] - indexes[0] : 1;
    std::size_t count = 1;
    while (count < indexes.size() && indexes[count] - indexes[count - 1] == step) ++count;
    // "3,17" reads better than "3-17:14".
    if (step > 1 && count < 4) count = 1;
    ranges.push_back({indexes[0], indexes[count - 1], count > 1 ? step : 1});
    indexes = indexes.subspan(count);
  }
  return ranges;
}

ArraySpec parse_array(std::string_view text) {
  ArraySpec array;
  if (const auto percent = text.find('%'); percent != std::string_view::npos) {
    array.throttle = parse_array_number(text.substr(percent + 1), "the limit after '%'", 0);
    text = text.substr(0, percent);
  }
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (text.empty()) throw InputError("give the indexes, as in 1-200");

  std::int64_t count = 0;
  for (const auto piece : split(text, ',')) {
    count += array.ranges.emplace_back(parse_index_range(piece)).size();
    if (count > most_array_members)
      throw InputError(fmt::format("an array has at most {} members; submit several", most_array_members));
  }
  // As in Slurm, ranges may overlap and come in any order.
  std::vector<std::int64_t> indexes = array.indexes();
  std::ranges::sort(indexes);
  indexes.erase(std::unique(indexes.begin(), indexes.end()), indexes.end());
  if (array.ranges.size() > 1) array.ranges = index_ranges_of(indexes);
  array.ranges.back().last = indexes.back();
  return array;
}

std::string to_text(const ArraySpec& array) {
  std::string text;
  for (const auto& [first, last, step] : array.ranges) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", first);
    if (last > first) text += fmt::format("-{}", last);
    if (last > first && step > 1) text += fmt::format(":{}", step);
  }
  return array.throttle > 0 ? fmt::format("{}%{}", text, array.throttle) : text;
}

}  // namespace tutti
