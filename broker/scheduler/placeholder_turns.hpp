// Keeps placeholders free of deadlock, in which each of several jobs holds nodes that the next is waiting
// for.
//
// Jobs take turns on a cluster. One may set out beside those that are gathering only if it shares at most one
// cluster with them, so that it cannot close a cycle, and if they have nothing in that cluster's queue yet.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/jobs/job.hpp"

namespace tutti::broker {

class PlaceholderTurns {
 public:
  struct Conflict {
    JobId job;
    std::string cluster;
  };

  // A gathering job that this one has to wait for, if there is any.
  [[nodiscard]] std::optional<Conflict> conflict(JobId id, const Plan& draft) const;

  // Call after a job has changed. Returns whether that may have ended a conflict.
  bool update(const Job& job);

 private:
  using Clusters = std::map<std::string, bool>;  // whether the job's placeholders have been sent there
  std::map<JobId, Clusters> gathering_;
};

}  // namespace tutti::broker
