// Decides which due jobs may be planned in this cycle, and which must wait for a job ahead of them.
//
// Jobs that share a cluster, a limited bank or the links are planned in the queue's order: a job's probe goes
// out right behind the previous job's hold, and so sees it. Jobs that share nothing are planned side by side.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "broker/scheduler/job_entry.hpp"
#include "broker/scheduler/quota_tracker.hpp"

namespace tutti::broker {

// Each cycle makes a new one.
class PlanningOrder {
 public:
  // `being_planned` has the jobs whose attempts are already under way.
  PlanningOrder(Instant now, const Federation& federation, const QuotaTracker& quotas,
                const std::map<JobId, JobEntry*>& being_planned);

  // Whether the job may be planned now. Either way, later jobs that share something with it must wait.
  bool take_turn(const JobEntry& job, std::span<const Cluster* const> clusters);

  // An attempt for an earlier job of the same user, on one of these clusters, that has lost its turn by being
  // slow. Null if there is none, or if the job has a fixed start, which cannot wait.
  [[nodiscard]] PlanningAttempt* slow_attempt_before(const JobEntry& job,
                                                     std::span<const Cluster* const> clusters) const;

  // Whether the cycle may as well stop, since jobs further down the queue would almost
  // surely have to wait too.
  [[nodiscard]] bool is_saturated() const { return passed_over_ >= lookahead || free_clusters_ == 0; }

 private:
  static constexpr int lookahead = 96;

  [[nodiscard]] bool any_lags(std::span<const Cluster* const> clusters) const;
  bool occupy(const JobEntry& job, std::span<const Cluster* const> clusters);

  Instant now_;
  const QuotaTracker& quotas_;
  std::unordered_set<const void*> busy_;  // clusters, banks' limits and the network
  std::vector<const JobEntry*> holding_;  // jobs whose holds have been sent
  std::vector<const JobEntry*> slow_;
  int passed_over_ = 0;
  std::optional<std::int64_t> free_clusters_;  // not counted while no cluster is up
};

}  // namespace tutti::broker
