// How much room the spool's file system has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>

namespace tutti::agent {

struct DiskSpace {
  std::int64_t capacity = 0;
  std::int64_t available = 0;
  std::int64_t available_files = 0;

  // The bytes that logs leave free, so that parts can still be started, stopped and ended.
  [[nodiscard]] std::int64_t reserve() const { return std::min<std::int64_t>(capacity / 4, 64 << 20); }
};

// Throws std::system_error.
DiskSpace disk_space_at(const std::filesystem::path& path);

}  // namespace tutti::agent
