// `tutti update` of a running job: lengthens it on all of its clusters, or on none. Every agent first keeps
// the resources for longer, and stores that. Only when all of them have agreed is the
// new end stored and sent.
#pragma once

#include <optional>
#include <string>

#include "broker/engine/call.hpp"
#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/job_table.hpp"
#include "broker/scheduler/quota_tracker.hpp"

namespace tutti::broker {

class ExtendHandler {
 public:
  ExtendHandler(const Clock& clock, const Policy& policy, Federation& federation, JobTable& jobs,
                Lifecycle& lifecycle, const QuotaTracker& quotas)
      : clock_(clock),
        policy_(policy),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        quotas_(quotas) {}

  // `spec` is the job's description, with its new duration.
  void extend(const Call& call, Job& job, const JobSpec& spec);

 private:
  [[nodiscard]] std::optional<std::string> why_not_allowed(const Job& job, const JobSpec& spec) const;
  [[nodiscard]] std::optional<std::string> why_not_agreed(const Job& job, Federation::Answers& answers) const;
  void conclude(const Call& call, BookingKey booking, const JobSpec& spec, Federation::Answers answers);

  const Clock& clock_;
  const Policy& policy_;
  Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  const QuotaTracker& quotas_;
};

}  // namespace tutti::broker
