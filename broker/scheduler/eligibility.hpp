// What keeps a job out of the queue whatever resources are free: a dependency, a hold by its owner, a rule
// that it no longer meets, or its array's throttle.
#pragma once

#include <optional>

#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

class Eligibility {
 public:
  Eligibility(const Clock& clock, const Policy& policy, const Federation& federation, const JobTable& jobs)
      : clock_(clock), policy_(policy), federation_(federation), jobs_(jobs) {}

  // Why a job that has no plan may not be planned now, or nothing if it may. A job with a fixed start is
  // planned in spite of its dependencies, so that nobody else takes its time.
  [[nodiscard]] std::optional<Blocker> check(const JobEntry& job) const;
  [[nodiscard]] std::optional<Blocker> check_but_for_throttle(const JobEntry& job) const;

  // From this time on, the job's not-before is close enough to count as now.
  [[nodiscard]] Instant opens_at(const JobEntry& job) const;

  // Whether this plan for a fixed start would put the job's user over the policy's node-hours. `spec` is the
  // description that the job has, or is about to get.
  [[nodiscard]] std::optional<Blocker> check_node_hours(const Job& job, const JobSpec& spec,
                                                        const Plan& plan) const;

 private:
  const Clock& clock_;
  const Policy& policy_;
  const Federation& federation_;
  const JobTable& jobs_;
};

Blocker not_before_blocker(const JobSpec& spec);

}  // namespace tutti::broker
