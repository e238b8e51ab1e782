// Keeps placeholders free of deadlock, in which each of several jobs holds nodes that the next is waiting
// for.
//
// Jobs take turns on a cluster. One may set out beside those that are gathering only if it shares at most one
// cluster with them, so that it cannot close a cycle. They must have nothing in that cluster's queue yet, and
// must not be due before it would end.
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
  struct Turn {
    std::map<std::string, bool> sent;  // for each cluster, whether the job's placeholders are there
    Time due{};
  };

  std::map<JobId, Turn> gathering_;
};

}  // namespace tutti::broker
