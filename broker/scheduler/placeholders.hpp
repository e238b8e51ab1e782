// Plans jobs that have a part on a site where Tutti can make no reservation. Such a part waits in the site's
// own queue as a placeholder job, and the rest of the job is booked only once every placeholder is running.
#pragma once

#include <map>
#include <string>

#include "broker/scheduler/committer.hpp"
#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

// Whether the draft starts later than now only because powered-down nodes have to boot. Only a booking wakes
// them, so waiting for that start to come closer would be in vain.
bool waits_only_for_boot(const Federation& federation, const Plan& draft, Instant now);

// Whether every placeholder of a gathering job is running, and waits at the barrier.
bool has_gathered(const Job& job);

class PlaceholderPlanner {
 public:
  PlaceholderPlanner(const Clock& clock, const Federation& federation, Lifecycle& lifecycle,
                     PendingQueue& queue, PlanningAttempts& attempts, Committer& committer)
      : clock_(clock),
        federation_(federation),
        lifecycle_(lifecycle),
        queue_(queue),
        attempts_(attempts),
        committer_(committer) {}

  // Commits the draft's placeholders, or leaves the job pending if it is too early for that.
  void submit(JobEntry& job, Plan draft, const Placement& placement);

  // Carries out an attempt whose goal is `join_placeholders`:
  // holds the job's other parts for an immediate start.
  void join(JobEntry& job);

  // Call after a job has changed.
  void update(const JobEntry& job);

 private:
  const Clock& clock_;
  const Federation& federation_;
  Lifecycle& lifecycle_;
  PendingQueue& queue_;
  PlanningAttempts& attempts_;
  Committer& committer_;

  // One job at a time has placeholders on a cluster. Two could each hold nodes that the other is waiting for.
  std::map<std::string, JobId> gathering_on_;
};

}  // namespace tutti::broker
