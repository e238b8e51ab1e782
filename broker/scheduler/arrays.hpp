// Splits members off from their arrays as the queue reaches them, and keeps each array within its throttle.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "broker/jobs/journal.hpp"
#include "broker/placement/work_budget.hpp"
#include "broker/scheduler/dependencies.hpp"
#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

class Arrays {
 public:
  Arrays(const Bounds& bounds, JobTable& jobs, Journal& journal, Dependencies& dependencies)
      : bounds_(bounds), jobs_(jobs), journal_(journal), dependencies_(dependencies) {}

  // Like JobTable::find(), for a caller that is about to change the job: a member is split off if need be.
  JobEntry* find_or_split(JobId id);

  // Splits more members off from each array that has none waiting in the queue. Returns whether it did.
  bool split_for_the_queue(WorkBudget& budget);

  // Call after a job has changed, and at a start for the booked jobs first. `is_eligible` says that nothing
  // but the throttle may keep it from being planned.
  void apply_throttle(JobEntry& job, bool is_eligible);

 private:
  struct Throttle {
    std::set<JobId> admitted;
    std::set<std::pair<int, JobId>> waiting;  // by negated priority
    std::map<JobId, int> priorities;          // under which members are in `waiting`
  };

  JobEntry& split(const std::shared_ptr<JobArray>& array, JobId id);
  bool split_counterparts(const std::shared_ptr<JobArray>& array, WorkBudget& budget);
  [[nodiscard]] bool stands_for_the_rest(const JobEntry& member) const;

  const Bounds& bounds_;
  JobTable& jobs_;
  Journal& journal_;
  Dependencies& dependencies_;
  std::map<JobId, Throttle> throttles_;  // by array
};

}  // namespace tutti::broker
