// Parses points in time as people write them. Both functions throw InputError, with the remedy.
#pragma once

#include <string>
#include <string_view>

#include "core/model/time.hpp"

namespace tutti {

// Reads ISO 8601, epoch seconds, "now" or "+DURATION", and rounds up to a whole second. A time without a zone
// is local time, and is refused if a clock change skips or repeats it.
Time parse_time(std::string_view text, Instant now);

// Also reads the spellings of sbatch's --begin: "16:00", "noon", "01/31/27", or "now+90" in seconds.
Time parse_slurm_time(const std::string& text, Instant now);

}  // namespace tutti
