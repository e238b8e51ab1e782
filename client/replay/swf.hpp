// Reads workload logs in the Standard Workload Format (SWF), plain or gzipped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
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

struct SwfLog {
  std::int64_t nodes = 0;
  std::vector<LoggedJob> jobs;                  // in order of submission
  std::map<std::string, std::int64_t> skipped;  // by cause
};

// Each processor in the log is taken as a node. By default the cluster has as many nodes as the header's
// MaxProcs. Throws InputError.
SwfLog read_swf(const std::filesystem::path& path, std::optional<std::int64_t> nodes = {});

}  // namespace tutti::replay
