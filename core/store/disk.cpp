#include "core/store/disk.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include <cstdint>

#include "core/process/files.hpp"

namespace tutti {

Disk disk_of(const std::filesystem::path& folder) {
  constexpr std::uint32_t xfs_magic = 0x58465342;
  constexpr std::uint32_t zfs_magic = 0x2fc12fc1;
  const Descriptor opened = open_file(folder, O_RDONLY | O_DIRECTORY);
  struct statfs about{};
  if (::fstatfs(opened.get(), &about) != 0) throw_errno("cannot reach " + folder.string());
  if (::flock(opened.get(), LOCK_SH | LOCK_NB) != 0 && errno != EWOULDBLOCK) return Disk::shared;
  switch (static_cast<std::uint32_t>(about.f_type)) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
      return Disk::memory;
    case EXT4_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case xfs_magic:
    case zfs_magic:
      return Disk::local;
    default:
      return Disk::shared;
  }
}

}  // namespace tutti
