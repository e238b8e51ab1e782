#include "agent/shepherd/disk_space.hpp"

#include <sys/statvfs.h>

#include "core/process/files.hpp"

namespace tutti::agent {

DiskSpace disk_space_at(const std::filesystem::path& path) {
  struct statvfs disk{};
  if (::statvfs(path.c_str(), &disk) != 0) throw_errno("cannot tell how full " + path.string() + " is");
  // A file system that sets no bound gives a total of 0.
  const auto amount = [](std::uint64_t count, std::uint64_t total) {
    constexpr std::uint64_t unbounded = std::uint64_t{1} << 60;
    return static_cast<std::int64_t>(total == 0 ? unbounded : std::min(count, unbounded));
  };
  return {amount(disk.f_blocks * disk.f_frsize, disk.f_blocks),
          amount(disk.f_bavail * disk.f_frsize, disk.f_blocks), amount(disk.f_favail, disk.f_files)};
}

}  // namespace tutti::agent
