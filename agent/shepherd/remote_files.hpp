// Copies a part's files between a node and its agent, where they share no file system. The agent stages them
// in its own scratch as it would anywhere, so these only have to cross the last hop.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/files/selection.hpp"
#include "core/stream/stream.hpp"

namespace tutti::agent {

// Each throws std::runtime_error. They return once the receiver has written the files.
void send_files(stream::Stream& stream, const std::map<std::string, files::SelectedFile>& files);
// `temporary` is a folder for what is on its way. `admit` is told how many bytes will come, and may throw.
void receive_files(stream::Stream& stream, const std::filesystem::path& folder,
                   const std::filesystem::path& temporary, const std::function<void(std::int64_t)>& admit);

// Remembers what a node's folder holds at the barrier. Every node has its own copy of the inputs, and one
// that it has not changed must not replace what another node has written under that name.
class FolderBaseline {
 public:
  explicit FolderBaseline(std::filesystem::path folder, std::vector<std::string> patterns);

  struct Changes {
    std::map<std::string, files::SelectedFile> written;
    std::vector<std::string> removed;
  };
  [[nodiscard]] Changes changes() const;

 private:
  struct Version {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t changed_ns = 0;

    bool operator==(const Version&) const = default;
  };

  [[nodiscard]] files::Selection select() const;
  static Version version_of(const files::SelectedFile& file);

  std::filesystem::path folder_;
  std::vector<std::string> patterns_;
  std::map<std::string, Version> versions_;  // of files, not folders
};

}  // namespace tutti::agent
