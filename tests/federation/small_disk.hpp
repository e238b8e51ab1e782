// A small file system in memory, which a test can fill. Only the test's process and the programs that it
// starts afterwards see it, so it does not outlast them.
#pragma once

#include <filesystem>

#include "core/process/scratch_folder.hpp"

namespace tutti::test {

class SmallDisk {
 public:
  // Whether this process may mount anything, which needs root.
  static bool is_possible();

  explicit SmallDisk(int mebibytes);
  ~SmallDisk();

  [[nodiscard]] const std::filesystem::path& path() const { return folder_.path(); }

  // Takes all the room that is left, and gives it back.
  void fill() const;
  void unfill() const;

 private:
  ScratchFolder folder_;
};

}  // namespace tutti::test
