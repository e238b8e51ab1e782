// Counts, for each job, how many of the jobs and arrays that it depends on have yet to end. An end then costs
// one subtraction for each of its dependents, however many other dependencies those have.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "broker/jobs/journal.hpp"
#include "broker/placement/work_budget.hpp"
#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

enum class DependencyState {
  met,
  awaited,
  awaits_rerun,  // a member of an array did not complete; in a large array some always fail, and are run
                 // again
  never_met,
};

// The dependency as it applies to this job: aftercorr becomes afterok on one member or, as in Slurm, on the
// whole array if that has no member with the job's index.
Dependency as_awaited_by(const Job& job, Dependency dependency, const JobTable& jobs);

// For a dependency other than aftercorr.
DependencyState state_of(const Dependency& dependency, const JobTable& jobs);
// Whether it is on an array in which every member that did not complete has a rerun that did.
bool is_met_by_reruns(const Dependency& dependency, const JobTable& jobs);

// "job 41", or "array 41[]".
std::string awaited_text(const Dependency& dependency);

class Dependencies {
 public:
  Dependencies(JobTable& jobs, Journal& journal) : jobs_(jobs), journal_(journal) {}

  // Call when a job is submitted, split off or read from the store.
  void track(JobEntry& job);
  // Gives a pending job these in place of its own.
  void replace(JobEntry& job, std::vector<Dependency> dependencies);
  // Whether the job would wait for itself with these.
  [[nodiscard]] bool would_close_a_cycle(const Job& job, const std::vector<Dependency>& dependencies) const;

  // Call when a job has ended. Its dependents learn of that in settle().
  void job_ended(const Job& job);

  // Tells dependents of the jobs that have ended, as far as the budget allows. A dependent is marked as
  // changed when its last dependency is met, or when one has failed. Returns whether it did anything.
  bool settle(WorkBudget& budget);
  [[nodiscard]] bool is_settling() const { return !ended_.empty(); }

 private:
  using Awaited = std::pair<JobId, bool>;  // with whether it is that job's whole array

  struct Dependent {
    JobId job{};
    Dependency::Kind kind{};
    std::uint64_t counted_at = 0;
  };

  struct Ended {
    Awaited awaited;
    std::vector<Dependent> dependents;
    std::size_t told = 0;  // how many of them
  };

  void add(Awaited awaited, Dependent dependent);
  void note_failure(JobEntry& job, const Dependency& dependency, DependencyState state);
  [[nodiscard]] JobEntry* still_waiting(const Dependent& dependent) const;

  JobTable& jobs_;
  Journal& journal_;
  // Of each unfinished job and array; some may have ceased to wait.
  std::map<Awaited, std::vector<Dependent>> dependents_;
  std::deque<Ended> ended_;
  std::uint64_t countings_ = 0;
};

}  // namespace tutti::broker
