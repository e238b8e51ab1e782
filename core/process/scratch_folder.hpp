// A temporary folder for `tutti demo` and for tests.
#pragma once

#include <filesystem>

namespace tutti {

// A new private folder in $TMPDIR. The destructor removes the folder with everything in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tutti
