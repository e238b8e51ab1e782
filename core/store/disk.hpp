// Tells what kind of file system a folder is on, which decides how a store can be kept there.
#pragma once

#include <filesystem>

namespace tutti {

enum class Disk {
  local,
  memory,  // local, and emptied when the host restarts
  shared,  // other hosts may mount it, and may see neither this host's locks nor its mapped memory
};

// A file system that is not known to be local counts as shared. The folder must exist.
Disk disk_of(const std::filesystem::path& folder);

}  // namespace tutti
