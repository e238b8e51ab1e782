// A job array's indexes, in the terms of `sbatch --array`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/ids.hpp"

namespace tutti {

inline constexpr std::int64_t most_array_members = 1'000'000;
inline constexpr std::int64_t largest_array_index = 999'999'999;

// Both ends are included, as in "1-9:2".
struct IndexRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t size() const { return (last - first) / step + 1; }

  bool operator==(const IndexRange&) const = default;
  TUTTI_FIELDS(first, last, step)
};

// What members are told of their array, in SLURM_ARRAY_TASK_COUNT, _MIN, _MAX and _STEP.
struct ArrayExtent {
  std::int64_t count = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::int64_t step = 1;

  bool operator==(const ArrayExtent&) const = default;
  TUTTI_FIELDS(count, min, max, step)
};

struct ArraySpec {
  std::vector<IndexRange> ranges;  // each lies above the one before
  std::int64_t throttle = 0;       // the most members that are booked at once; 0 for no limit
  // Of the array that these members are reruns from, since a script may divide its work by the count.
  std::optional<ArrayExtent> first_extent;

  // These need a spec that is_valid().
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::vector<std::int64_t> indexes() const;
  [[nodiscard]] ArrayExtent extent() const;

  [[nodiscard]] bool is_valid() const;

  bool operator==(const ArraySpec&) const = default;
  TUTTI_FIELDS(ranges, throttle, first_extent)
};

// A job's place in its array. The array has the id of its first member.
struct ArrayMember {
  JobId id{};
  std::int64_t index = 0;

  TUTTI_FIELDS(id, index)
};

// The indexes must be in rising order, each once.
std::vector<IndexRange> index_ranges_of(std::span<const std::int64_t> indexes);

// Reads "1-200%20" or "0,6,16-32:4". Throws InputError.
ArraySpec parse_array(std::string_view text);
std::string to_text(const ArraySpec& array);

}  // namespace tutti
