// Reads the keys of a job file's part that say how much it needs, such as `nodes`, `gres` and `licenses`.
#pragma once

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

inline constexpr std::int64_t largest_part_count = 1'000'000'000;

// `part` has what its script or its jobspec asks for, if it has either, and the keys change that.
void read_part_size(const Value& entry, PartSpec& part);

}  // namespace tutti
