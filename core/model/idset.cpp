#include "core/model/idset.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

IdRange parse_id_range(std::string_view range, std::string_view idset) {
  const auto dash = range.find('-');
  const auto first = parse_digits(trimmed(range.substr(0, dash)));
  const auto last = dash == std::string_view::npos ? first : parse_digits(trimmed(range.substr(dash + 1)));
  if (!first || !last || *first > *last) {
    throw InputError(fmt::format("{} is not an id set: write rising ranges such as 0-3,8", excerpt(idset)));
  }
  if (*last > largest_id) {
    throw InputError(fmt::format("the id set {} goes past the largest id, {}", excerpt(idset), largest_id));
  }
  return {*first, *last};
}

}  // namespace

std::vector<IdRange> parse_id_ranges(std::string_view idset) {
  auto body = trimmed(idset);
  if (body.starts_with('[') && body.ends_with(']')) body = body.substr(1, body.size() - 2);
  if (std::ranges::count(body, ',') >= most_ids) {
    throw InputError(fmt::format("the id set {} has more than {} ranges", excerpt(idset), most_ids));
  }
  std::vector<IdRange> written;
  for (const auto range : split(body, ',')) written.push_back(parse_id_range(range, idset));
  std::ranges::sort(written, {}, &IdRange::first);

  std::vector<IdRange> joined;
  for (const auto& range : written) {
    if (joined.empty() || range.first > joined.back().last + 1) joined.push_back(range);
    joined.back().last = std::max(joined.back().last, range.last);
  }
  return joined;
}

std::vector<std::int64_t> parse_idset(std::string_view idset) {
  std::vector<std::int64_t> ids;
  for (const auto [first, last] : parse_id_ranges(idset)) {
    if (std::ssize(ids) + last - first >= most_ids) {
      throw InputError(fmt::format("the id set {} has more than {} ids", excerpt(idset), most_ids));
    }
    for (auto id = first; id <= last; ++id) ids.push_back(id);
  }
  return ids;
}

std::string to_idset(std::span<const std::int64_t> ids) {
  if (!std::ranges::is_sorted(ids)) {
    std::vector<std::int64_t> sorted(ids.begin(), ids.end());
    std::ranges::sort(sorted);
    return to_idset(sorted);
  }
  std::string text;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const auto first = ids[index];
    while (index + 1 < ids.size() && ids[index + 1] <= ids[index] + 1) ++index;
    append_id_range(text, {first, ids[index]});
  }
  return text;
}

void append_id_range(std::string& idset, IdRange range) {
  if (!idset.empty()) idset += ',';
  idset += std::to_string(range.first);
  if (range.last > range.first) idset.append("-").append(std::to_string(range.last));
}

std::string first_ids(std::int64_t count) {
  if (count <= 0) return "";
  return count == 1 ? "0" : fmt::format("0-{}", count - 1);
}

}  // namespace tutti
