// What keeps a job out of the queue whatever resources are free: a dependency, a hold by its owner, a rule
// that it no longer meets, or a start or deadline that has passed.
#pragma once

#include <optional>
#include <set>
#include <utility>

#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

class Eligibility {
 public:
  Eligibility(const Clock& clock, const Policy& policy, const JobTable& jobs, Lifecycle& lifecycle,
              Journal& journal)
      : clock_(clock), policy_(policy), jobs_(jobs), lifecycle_(lifecycle), journal_(journal) {}

  // Both are for a job that has no plan, and either may end it.

  // Why the job may not be planned now, or nothing if it may.
  std::optional<Reason> check(Job& job);
  // Fails the job if it is too late for its fixed start or its deadline. Returns when that will be so.
  Instant enforce_times(Job& job);

  // Has the jobs that depend on this one looked at again.
  void job_ended(const Job& job);

 private:
  std::optional<Reason> check_dependencies(Job& job);

  const Clock& clock_;
  const Policy& policy_;
  const JobTable& jobs_;
  Lifecycle& lifecycle_;
  Journal& journal_;

  std::set<std::pair<JobId, JobId>> dependents_;  // the second job of each pair waits for the first
};

}  // namespace tutti::broker
