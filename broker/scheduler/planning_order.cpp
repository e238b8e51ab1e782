#include "broker/scheduler/planning_order.hpp"

#include <algorithm>

#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

PlanningOrder::PlanningOrder(Instant now, const Federation& federation, const QuotaTracker& quotas,
                             const std::map<JobId, JobEntry*>& being_planned)
    : now_(now), quotas_(quotas) {
  for (const auto& [name, cluster] : federation.clusters()) {
    if (cluster.up) free_clusters_ = free_clusters_.value_or(0) + 1;
  }
  for (const auto& [id, job] : being_planned) {
    // A job that is moving keeps its old place until it commits. A probe behind its hold would see both
    // places taken, and a later job could then get the old place,
    // which the next job in the queue should have had.
    const bool is_moving = job->is_booked() && job->phase() != Phase::gathering;
    if (!job->planning->draft && now >= job->planning->keeps_turn_until &&
        !any_lags(job->planning->clusters)) {
      slow_.push_back(job);
    } else if (!job->planning->draft || is_moving || job->is_large()) {
      occupy(*job, job->planning->clusters);
    } else if (!any_lags(job->planning->clusters)) {
      holding_.push_back(job);
    }
  }
}

bool PlanningOrder::take_turn(const JobEntry& job, std::span<const Cluster* const> clusters) {
  // A hold cannot be displaced, so a job of higher priority waits until the hold has become a reservation.
  const auto is_in_the_way = [&](const JobEntry* other) {
    return job.rank.may_displace(other->rank) &&
           std::ranges::find_first_of(clusters, other->planning->clusters) != clusters.end();
  };
  // A job that is being validated cannot be planned yet, but it keeps its position.
  const bool may_go = occupy(job, clusters) && job.phase() != Phase::validating &&
                      std::ranges::none_of(holding_, is_in_the_way);
  if (!may_go && !any_lags(clusters)) ++passed_over_;
  return may_go;
}

PlanningAttempt* PlanningOrder::slow_attempt_before(const JobEntry& job,
                                                    std::span<const Cluster* const> clusters) const {
  const auto found = std::ranges::find_if(slow_, [&](const JobEntry* other) {
    return other->user == job.user && other->planning && other->rank < job.rank && !job.spec->start &&
           std::ranges::find_first_of(clusters, other->planning->clusters) != clusters.end();
  });
  return found == slow_.end() ? nullptr : (*found)->planning.get();
}

bool PlanningOrder::any_lags(std::span<const Cluster* const> clusters) const {
  return std::ranges::any_of(clusters, [&](const Cluster* cluster) { return cluster->is_lagging(now_); });
}

// Marks what the job uses as busy, and returns whether all of that was free. A job that needs a lagging
// cluster occupies only the lagging ones, so that it does not hold up jobs elsewhere.
bool PlanningOrder::occupy(const JobEntry& job, std::span<const Cluster* const> clusters) {
  const bool lags = any_lags(clusters);
  bool free = true;
  for (const Cluster* cluster : clusters) {
    if (lags && !cluster->is_lagging(now_)) continue;
    const bool was_free = busy_.insert(cluster).second;
    if (was_free && cluster->up && !lags) --*free_clusters_;
    free &= was_free;
  }
  if (lags) return free;

  quotas_.each_shared_quota(job, [&](const void* quota) { free &= busy_.insert(quota).second; });
  return free;
}

}  // namespace tutti::broker
