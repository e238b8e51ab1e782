// Sets of ids as Flux RFC 22 writes them: "0-3,8", with or without square brackets.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

inline constexpr std::int64_t largest_id = (std::int64_t{1} << 32) - 1;
inline constexpr std::int64_t most_ids = 1'000'000;

// Both ends are included, as in the written form "0-3".
struct IdRange {
  std::int64_t first = 0;
  std::int64_t last = 0;

  bool operator==(const IdRange&) const = default;
};

// Returns the ranges in rising order, and joins those that touch or overlap. Throws InputError.
std::vector<IdRange> parse_id_ranges(std::string_view idset);

// Returns the ids in rising order, each once. Throws InputError, also for more than `most_ids` ids.
std::vector<std::int64_t> parse_idset(std::string_view idset);

// The ids may come in any order.
std::string to_idset(std::span<const std::int64_t> ids);

// Adds a range to the text of an id set. The range must lie above every id that the set has already.
void append_id_range(std::string& idset, IdRange range);

// The id set "0-(count - 1)".
std::string first_ids(std::int64_t count);

}  // namespace tutti
