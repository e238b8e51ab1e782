// Finds the inputs that jobs take from this host, and sends the broker those that it lacks.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "client/session/stream_client.hpp"
#include "core/model/job.hpp"

namespace tutti::cli {

class Uploads {
 public:
  // Lists the job's inputs, and fills in their sizes. `file` is the job's file, or empty for a job from flags
  // or from standard input. The job must outlive this object. Throws InputError.
  void add(JobSpec& job, const std::filesystem::path& file);

  // Reads and sends the files, and fills in each input's digest.
  void send(const client::ClientSettings& settings);

 private:
  struct Upload {
    files::Selection selection;
    std::vector<Input*> inputs;
  };

  std::map<std::string, Upload> uploads_;  // by folder, source and destination
  bool needs_streams_ = false;
};

}  // namespace tutti::cli
