// Reads a workload log from a file, plain or gzipped, and tells its format from its first lines.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "client/replay/log.hpp"

namespace tutti::replay {

// Reads the Standard Workload Format, or the output of `sacct -P`. Without `nodes`, the cluster's size comes
// from the log. Throws InputError.
WorkloadLog read_log(const std::filesystem::path& path, std::optional<std::int64_t> nodes = {});

}  // namespace tutti::replay
