// The backlog in groups of jobs that have the same priority and need the same resources at their start. Where
// one job of a group has no room, the longer ones have none either, so a look for the jobs that have room
// need not visit the whole backlog.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/scheduler/job_entry.hpp"

namespace tutti::broker {

class BacklogIndex {
 public:
  // Call again when the job's needs have changed. Its rank may change only while it is not in the index.
  void add(JobEntry& job);
  void remove(const JobEntry& job);

  // The first `count` jobs from that rank on that may have room, in the queue's order. If `lacks_room` is
  // true of a job, it must be true of the longer ones of its group.
  [[nodiscard]] std::vector<JobEntry*> first_with_room(
      const std::optional<QueueRank>& from, std::size_t count,
      const std::function<bool(const JobEntry&)>& lacks_room) const;

 private:
  using Needs = std::vector<std::int64_t>;  // empty for the jobs that did not get a group of their own
  struct Group {
    std::map<QueueRank, std::pair<Seconds, JobEntry*>> by_rank;  // with its duration
    std::map<std::pair<Seconds, JobId>, const JobEntry*> by_duration;
  };
  using Groups = std::map<Needs, Group>;

  Groups groups_;  // none is empty
  std::unordered_map<JobId, Groups::iterator> group_of_;
};

}  // namespace tutti::broker
