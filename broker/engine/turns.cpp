#include "broker/engine/turns.hpp"

#include <algorithm>

namespace tutti::broker {

Turns::Turns(World& world, const std::map<JobId, Tracked*>& trials) : world_(world) {
  for (const auto& [name, cluster] : world.federation.clusters()) {
    if (cluster.up) free_clusters_ = free_clusters_.value_or(0) + 1;
  }
  for (const auto& [id, job] : trials) {
    // A job that is moving has its old place too until it commits. A probe behind its hold would see both,
    // and a later job could then take what this one's successor should have had.
    const bool is_moving = job->plan && !job->plan->gathering;
    if (!job->trial->draft || is_moving) {
      occupy(*job, job->trial->clusters);
    } else if (!lags(job->trial->clusters)) {
      holding_.push_back(job);
    }
  }
}

bool Turns::take(const Tracked& job, std::span<Cluster* const> clusters) {
  // A hold cannot be displaced, so a job that outranks it waits until it has become a reservation.
  const auto is_in_the_way = [&](const Tracked* other) {
    return job.rank.outranks(other->rank) &&
           std::ranges::find_first_of(clusters, other->trial->clusters) != clusters.end();
  };
  const bool free = occupy(job, clusters) && !job.vetting && std::ranges::none_of(holding_, is_in_the_way);
  if (!free && !lags(clusters)) ++passed_over_;
  return free;
}

bool Turns::lags(std::span<Cluster* const> clusters) const {
  return std::ranges::any_of(clusters,
                             [&](const Cluster* cluster) { return cluster->is_lagging(world_.now()); });
}

// A job that needs a lagging cluster steps out of the order everywhere else.
bool Turns::occupy(const Tracked& job, std::span<Cluster* const> clusters) {
  const bool stepped_out = lags(clusters);
  bool free = true;
  for (const Cluster* cluster : clusters) {
    if (stepped_out && !cluster->is_lagging(world_.now())) continue;
    const bool was_free = busy_.insert(cluster).second;
    if (was_free && cluster->up && !stepped_out) --*free_clusters_;
    free &= was_free;
  }
  if (stepped_out) return free;
  if (const auto& lines = world_.budget_of(job).entries; !lines.empty())
    free &= busy_.insert(lines.front().calendar).second;
  if (!job.spec->links.empty()) free &= busy_.insert(&world_.quotas->network()).second;
  return free;
}

}  // namespace tutti::broker
