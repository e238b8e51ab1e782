// Parses the date and time of `qsub -a`.
#pragma once

#include <string_view>

#include "core/model/time.hpp"

namespace tutti {

// Reads [[[[CC]YY]MM]DD]hhmm[.SS] in local time. Without a year, it means the next such time. Throws
// InputError.
Time parse_pbs_time(std::string_view text, Instant now);

}  // namespace tutti
