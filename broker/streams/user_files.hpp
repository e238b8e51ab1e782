// One user's files on the broker: the inputs of their jobs, and what those have left.
//
//   objects/DIGEST                see core/files/object_store.hpp
//   jobs/JOB/RUN.PART.outputs     holds the digest of a tree; its time is when the retention began
//   jobs/JOB/RUN.PART.kept        likewise, for the next attempt
//
// Users share nothing, so nobody can get a file by knowing its digest. Any thread may call this.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "broker/engine/stream_access.hpp"
#include "core/files/object_store.hpp"

namespace tutti::broker {

struct FileLimits {
  std::int64_t quota = std::int64_t{20} << 30;  // for each user
  Seconds retention = std::chrono::days{30};
};

// What files may still take. Some is held back, since the broker's own store may be on the same disk.
std::int64_t room_on_disk(const std::filesystem::path& folder);

class UserFiles {
 public:
  UserFiles(const std::filesystem::path& folder, std::function<FilesNeeded()> needed);

  [[nodiscard]] const files::ObjectStore& objects() const { return objects_; }

  // Throws Refused, before any bytes are sent, if they would pass the quota or fill the disk.
  void receive(stream::Stream& stream, const FileLimits& limits);

  // Notes that the part has left these trees, which must have been received.
  void record(const PartRun& part, const stream::PutOutputs& trees);

  // The outputs of every attempt in turn, of one part or split part, or of all if `part` is empty.
  [[nodiscard]] std::vector<stream::NamedTree> outputs_of(JobId job, const std::string& part) const;
  // From the part's latest attempt before this one that kept anything. Empty if none did.
  [[nodiscard]] std::string kept_for(const PartRun& part) const;

  stream::FilesInUse show(const stream::ShowFiles& request, const FileLimits& limits);
  void remove_expired(const FileLimits& limits);

 private:
  struct Result {
    JobId job{};
    std::int64_t run = 0;
    std::string part;
    bool is_kept = false;
    std::filesystem::path file;
    std::string tree;
  };

  [[nodiscard]] std::vector<Result> results_of(JobId job) const;
  [[nodiscard]] std::vector<Result> results() const;
  void admit(std::int64_t room, const FileLimits& limits);
  void sweep(Seconds retention, Seconds unused_for);

  std::filesystem::path jobs_;
  files::ObjectStore objects_;
  std::function<FilesNeeded()> needed_;
  std::mutex mutex_;
  std::optional<std::int64_t> bytes_;  // with the room that is promised to transfers under way
  bool miscounted_ = false;            // a transfer was cut short, so not all of that room will be used
  int transfers_ = 0;
  std::filesystem::file_time_type busy_since_;  // there have been transfers under way ever since
};

}  // namespace tutti::broker
