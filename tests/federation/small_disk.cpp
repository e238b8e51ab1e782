#include "tests/federation/small_disk.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <string>

#include "core/process/files.hpp"

namespace tutti::test {

bool SmallDisk::is_possible() {
  return ::unshare(CLONE_NEWNS) == 0 && ::mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

SmallDisk::SmallDisk(int mebibytes) {
  const std::string options = fmt::format("size={}m,mode=755", mebibytes);
  if (!is_possible() || ::mount("tmpfs", path().c_str(), "tmpfs", 0, options.c_str()) != 0)
    throw_errno("cannot mount a small disk");
}

SmallDisk::~SmallDisk() { ::umount2(path().c_str(), MNT_DETACH); }

void SmallDisk::fill() const {
  const Descriptor file = open_file(path() / "filler", O_WRONLY | O_CREAT | O_APPEND);
  for (const std::string page(4096, 'x'); write_all(file.get(), page);) continue;
}

void SmallDisk::unfill() const { std::filesystem::remove(path() / "filler"); }

}  // namespace tutti::test
