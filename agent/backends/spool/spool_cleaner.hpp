// Frees room in the spool. Users decide how many files there are and how large, so this may take any time,
// and has a thread of its own.
#pragma once

#include <filesystem>
#include <set>
#include <stop_token>
#include <string>

#include "agent/backends/spool/spool.hpp"

namespace tutti::agent {

// A file that cannot be removed or shortened is passed over, and tried again at a later sweep.
class SpoolCleaner {
 public:
  explicit SpoolCleaner(const Spool& spool) : spool_(spool) {}

  // Does each of the following whenever it is due, until it is told to stop.
  void run(Seconds log_retention, const std::stop_token& stop);

  // Deletes what Spool::remove() has put aside.
  void empty_trash();

  // Removes the logs that are older than `retention`, except those of jobs that still have a part here.
  void expire_logs(Seconds retention) const;

  // While logs are what fills the spool, cuts the largest down to their first and last lines. If even the
  // spool's reserve is not free then, empties the largest of those whose jobs have left.
  void make_room() const;

 private:
  [[nodiscard]] std::set<std::string> jobs_with_parts() const;

  const Spool& spool_;
  std::stop_token stop_;
  std::set<std::filesystem::path> undeletable_;  // in the trash
};

}  // namespace tutti::agent
