#include "broker/scheduler/pending_queue.hpp"

#include <algorithm>
#include <limits>

namespace tutti::broker {
namespace {

// A part that may use any cluster matches whatever the predicate says,
// so that it need not be asked of them all.
template <class Predicate>
bool may_use_any(const JobEntry& job, Predicate matches) {
  return std::ranges::any_of(job.needs, [&](const PartNeeds& part) {
    return part.clusters.empty() || std::ranges::any_of(part.clusters, matches);
  });
}

}  // namespace

QueueList list_for(Phase phase) {
  if (phase == Phase::reserved) return QueueList::reserved;
  return phase == Phase::preempting ? QueueList::preempting : QueueList::none;
}

std::int64_t reservation_depth(const Policy& policy) {
  switch (policy.queue_policy) {
    case QueuePolicy::fcfs:
      return 0;
    case QueuePolicy::easy:
      return 1;
    case QueuePolicy::hybrid:
      return policy.reservation_depth;
    case QueuePolicy::conservative:
      break;
  }
  return std::numeric_limits<std::int64_t>::max();
}

JobEntry* PendingQueue::head() {
  const JobsByRank& backlog = jobs_on(QueueList::backlog);
  const JobsByRank& reserved = jobs_on(QueueList::reserved);
  if (backlog.empty()) return reserved.empty() ? nullptr : reserved.begin()->second;
  return reserved.empty() || backlog.begin()->first < reserved.begin()->first ? backlog.begin()->second
                                                                              : reserved.begin()->second;
}

void PendingQueue::move_to(JobEntry& job, QueueList list) {
  if (job.list == list) return;
  lists_[static_cast<std::size_t>(job.list)].erase(job.rank);
  job.list = list;
  if (list != QueueList::none) lists_[static_cast<std::size_t>(list)].emplace(job.rank, &job);
}

void PendingQueue::set_rank(JobEntry& job, QueueRank rank) {
  if (rank == job.rank) return;
  const QueueList list = job.list;
  const bool was_due = due_.erase(job.rank) > 0;
  move_to(job, QueueList::none);
  job.rank = rank;
  move_to(job, list);
  if (was_due) mark_due(job);
}

// A job with a fixed start displaces nobody, since anyone could jump the queue by naming a start.
bool PendingQueue::may_displace_a_reservation(const JobEntry& job) const {
  const JobsByRank& reserved = jobs_on(QueueList::reserved);
  return !job.spec->start && !reserved.empty() && job.rank.may_displace(reserved.rbegin()->first);
}

std::vector<BookingKey> PendingQueue::displaceable_by(const JobEntry& job) const {
  std::vector<BookingKey> bookings;
  if (job.spec->start) return bookings;
  const JobsByRank& reserved = jobs_on(QueueList::reserved);
  for (auto last = reserved.rbegin(); last != reserved.rend() && job.rank.may_displace(last->first); ++last) {
    const JobEntry& other = *last->second;
    if (other.is_booked() && !is_too_late_to_displace(other)) bookings.push_back(other.booking_key());
  }
  return bookings;
}

// So close to its start, a site may already have given the job its nodes. Cancelling it would then free none
// of them until the site's epilog has run.
bool PendingQueue::is_too_late_to_displace(const JobEntry& job) const {
  return std::ranges::any_of(job.plan()->bookings, [&](const ClusterBooking& booking) {
    const Cluster& cluster = federation_.at(booking.cluster);
    return cluster.inventory.epilog > Seconds{0} && job.plan()->start <= cluster.earliest_start(clock_.now());
  });
}

void PendingQueue::retry(JobEntry& job) {
  if (job.list == QueueList::inadmissible || job.list == QueueList::blocked) move_to(job, QueueList::backlog);
  job.tried_to_start_at = job.tried_to_reserve_at = job.tried_to_preempt_at = 0;
  mark_due(job);
}

void PendingQueue::retry_inadmissible(const Cluster* changed) {
  const JobsByRank& inadmissible = jobs_on(QueueList::inadmissible);
  for (auto next = inadmissible.begin(); next != inadmissible.end();) {
    JobEntry& job = *next++->second;
    if (changed == nullptr || may_use_any(job, [&](const Cluster* cluster) { return cluster == changed; }))
      retry(job);
  }
}

void PendingQueue::resources_freed(const Cluster& cluster) {
  if (freed_at_.size() <= cluster.index) freed_at_.resize(cluster.index + 1);
  freed_at_[cluster.index] = ++generation_;
}

bool PendingQueue::freed_since(const JobEntry& job, Generation generation) const {
  if (generation == generation_) return false;
  const auto has_freed = [&](const Cluster* cluster) {
    return cluster->index < freed_at_.size() && freed_at_[cluster->index] > generation;
  };
  return freed_everywhere_at_ > generation || may_use_any(job, has_freed) ||
         (quota_freed_at_ > generation &&
          (!job.spec->links.empty() || !quotas_.limits_of(job).entries.empty()));
}

}  // namespace tutti::broker
