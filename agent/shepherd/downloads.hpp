// Inputs that a site fetches by URL, with a command of its own. One is fetched once for all the parts of a
// job, or for all jobs if its digest is given, and is then linked into each part's folder.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/model/part_files.hpp"

namespace tutti::agent {

class Downloads {
 public:
  // "{from}" and "{to}" in the command stand for the URL and the path. An empty command means rclone.
  Downloads(std::filesystem::path folder, std::vector<std::string> command);

  // `on_progress` gets the bytes so far, a few times a second. Throws std::runtime_error.
  void fetch(const Input& input, JobId job, const std::filesystem::path& workdir,
             const std::function<void(std::int64_t)>& on_progress) const;

  // Removes what was fetched for this job alone, and whatever was last used before that time.
  void remove(JobId job, std::filesystem::file_time_type unused_since) const;

 private:
  void download(const Input& input, const std::filesystem::path& to,
                const std::function<void(std::int64_t)>& on_progress) const;

  std::filesystem::path folder_;
  std::vector<std::string> command_;
};

// Removes a folder even if some within it are read-only. Follows no link.
void remove_folder(const std::filesystem::path& path);

}  // namespace tutti::agent
