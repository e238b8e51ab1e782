// Says why a job waits. A reason that was stored would soon cease to hold, so it is worked out whenever it is
// read: from the state of the job and its clusters, and from its Explanation while that is still true.
// Reading changes nothing, so every view gives the same reason.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "broker/scheduler/eligibility.hpp"
#include "broker/scheduler/prefilter.hpp"

namespace tutti::broker {

class WaitReasons {
 public:
  WaitReasons(const Clock& clock, const Policy& policy, const Federation& federation, const JobTable& jobs,
              const PendingQueue& queue, const Eligibility& eligibility, const Prefilter& prefilter,
              const Preemptor& preemptor)
      : clock_(clock),
        policy_(policy),
        federation_(federation),
        jobs_(jobs),
        queue_(queue),
        eligibility_(eligibility),
        prefilter_(prefilter),
        preemptor_(preemptor) {}

  // For a job that is not pending, this is why it is stopping or has ended.
  [[nodiscard]] Reason of(const JobEntry& job, std::size_t most_dependencies = 8) const;

  // Whether the job has an explanation that nothing has put in doubt.
  [[nodiscard]] bool is_explanation_fresh(const JobEntry& job) const;
  // A reason if some part of the job has no cluster that is up.
  [[nodiscard]] std::optional<Reason> absent_clusters(const JobEntry& job) const;

 private:
  [[nodiscard]] Reason of_booked(const JobEntry& job) const;
  [[nodiscard]] std::vector<Blocker> obstacles_to(const Plan& plan) const;
  [[nodiscard]] Reason of_queued(const JobEntry& job) const;
  [[nodiscard]] Reason awaited_jobs(const Job& job, std::size_t most) const;
  [[nodiscard]] bool is_backing_off_for_its_reason(const JobEntry& job) const;
  [[nodiscard]] bool is_disproved(const JobEntry& job) const;
  [[nodiscard]] const Reason* explained(const JobEntry& job) const;
  [[nodiscard]] Reason with_policy_clauses(Reason reason, const JobEntry& job) const;

  const Clock& clock_;
  const Policy& policy_;
  const Federation& federation_;
  const JobTable& jobs_;
  const PendingQueue& queue_;
  const Eligibility& eligibility_;
  const Prefilter& prefilter_;
  const Preemptor& preemptor_;
};

}  // namespace tutti::broker
