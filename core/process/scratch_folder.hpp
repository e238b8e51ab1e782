// A temporary folder.
#pragma once

#include <filesystem>

namespace tutti {

// A new private folder, by default in $TMPDIR. The destructor removes the folder with everything in it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder() : ScratchFolder(std::filesystem::temp_directory_path()) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tutti
