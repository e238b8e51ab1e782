// Counts, for each job, how many of the jobs that it depends on have yet to end. A job's end then costs one
// subtraction for each of its dependents, however many other dependencies those have.
#pragma once

#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "broker/jobs/journal.hpp"
#include "broker/placement/work_budget.hpp"
#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

class Dependencies {
 public:
  Dependencies(JobTable& jobs, Journal& journal) : jobs_(jobs), journal_(journal) {}

  // Call once for each job, when it is submitted or read from the store.
  void track(JobEntry& job);
  // Call when a job has ended or was rejected. Its dependents learn of that in settle().
  void job_ended(const Job& job);

  // Tells dependents of the jobs that have ended, as far as the budget allows. A dependent is marked as
  // changed when its last dependency is met, or when one has failed. Returns whether it did anything.
  bool settle(WorkBudget& budget);
  [[nodiscard]] bool is_settling() const { return !ended_.empty(); }

 private:
  struct Dependent {
    JobId job{};
    Dependency::Kind kind{};
  };
  struct EndedJob {
    JobId id{};
    bool completed = false;
    std::vector<Dependent> dependents;
    std::size_t told = 0;  // how many of them
  };

  void add(JobId awaited, Dependent dependent);
  void untrack(const Job& rejected);
  [[nodiscard]] JobEntry* unfinished_job(JobId id) const;

  JobTable& jobs_;
  Journal& journal_;

  // Of each unfinished job; some may have ended themselves.
  std::map<JobId, std::vector<Dependent>> dependents_;
  std::deque<EndedJob> ended_;
};

}  // namespace tutti::broker
