// A cluster's workload log, whichever format it was read from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::replay {

struct LoggedJob {
  std::int64_t number = 0;
  Seconds submitted{0};  // after the first job's
  std::int64_t nodes = 0;
  Seconds estimate{0};
  Seconds run{0};  // at most the estimate
};

struct WorkloadLog {
  std::int64_t nodes = 0;
  std::vector<LoggedJob> jobs;                  // in order of submission
  std::map<std::string, std::int64_t> skipped;  // by cause
  std::vector<std::string> notes;               // what was assumed, where the log does not say
};

// A reader's records are jobs as the log gives them: they are in any order, their times count from any
// origin, and a value that is not known is negative.
inline constexpr Seconds unknown_seconds{-1};

// Throws InputError if a log that has `records` already has no room for one more like this.
void check_record(const LoggedJob& record, std::size_t records);

// Keeps the records that can be replayed on a cluster of this size, and counts the others. Throws InputError.
WorkloadLog log_of_records(std::vector<LoggedJob> records, std::int64_t nodes);

}  // namespace tutti::replay
