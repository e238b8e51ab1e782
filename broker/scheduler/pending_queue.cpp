#include "broker/scheduler/pending_queue.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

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

QueueList list_for(const Job& job, Phase phase) {
  if (phase == Phase::reserved) return QueueList::reserved;
  if (phase == Phase::pinned && job.spec->preemptible && !job.plan()->is_firm()) return QueueList::yielding;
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

void PendingQueue::move_to(JobEntry& job, QueueList list) {
  if (job.list != list) {
    if (job.list == QueueList::backlog) backlog_by_needs_.remove(job);
    if (list == QueueList::backlog) backlog_by_needs_.add(job);
    list_of(job).erase(job.rank);
    job.list = list;
    if (list != QueueList::none) list_of(job).emplace(job.rank, &job);
  }
  index_reservation(job);
}

void PendingQueue::index_reservation(JobEntry& job) {
  std::vector<std::size_t> clusters;
  if (job.list == QueueList::reserved && job.is_booked()) {
    for (const ClusterBooking& booking : job.plan()->bookings)
      clusters.push_back(federation_.at(booking.cluster).index);
  }
  if (clusters == job.reserved_on) return;
  for (const std::size_t cluster : job.reserved_on) {
    const auto there = reservations_.find({job.pool, cluster});
    there->second.erase(job.rank);
    if (there->second.empty()) reservations_.erase(there);
  }
  job.reserved_on = std::move(clusters);
  for (const std::size_t cluster : job.reserved_on)
    reservations_[{job.pool, cluster}].emplace(job.rank, &job);
}

void PendingQueue::set_needs(JobEntry& job, std::vector<PartNeeds> needs) {
  job.needs = std::move(needs);
  if (job.list == QueueList::backlog) backlog_by_needs_.add(job);
}

void PendingQueue::set_pool(JobEntry& job, Pool pool) {
  if (pool == job.pool) return;
  const QueueList list = job.list;
  move_to(job, QueueList::none);
  job.pool = pool;
  move_to(job, list);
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

// A job that is further ahead and has no plan yet is about to get a reservation, and will then be the head.
bool PendingQueue::is_head(const JobEntry& job) const {
  const JobsByRank& backlog = jobs_on(QueueList::backlog, job.pool);
  const JobEntry* ahead =
      !backlog.empty() && backlog.begin()->first < job.rank ? backlog.begin()->second : nullptr;
  return std::ranges::any_of(job.reserved_on, [&](std::size_t index) {
    const auto is_this_one = [&](const Cluster* cluster) { return cluster->index == index; };
    return reservations_.at({job.pool, index}).begin()->second == &job &&
           (ahead == nullptr || !may_use_any(*ahead, is_this_one));
  });
}

void PendingQueue::mark_heads_due() {
  for (const auto& [where, reserved] : reservations_) {
    JobEntry& first = *reserved.begin()->second;
    if (freed_since(first, first.tried_to_reserve_at) && is_head(first)) mark_due(first);
  }
}

bool PendingQueue::outranks_a_reservation(const QueueRank& rank) const {
  return std::ranges::any_of(pools, [&](Pool pool) {
    const JobsByRank& reserved = jobs_on(QueueList::reserved, pool);
    return !reserved.empty() && rank.may_displace(reserved.rbegin()->first);
  });
}

// A job with a fixed start displaces nobody, since anyone could jump the queue by naming a start.
bool PendingQueue::may_displace_a_reservation(const JobEntry& job) const {
  return !job.spec->start && outranks_a_reservation(job.rank);
}

std::vector<BookingKey> PendingQueue::displaceable_by(const JobEntry& job) const {
  if (job.spec->start) return {};
  std::vector<const JobEntry*> others;
  for (const Pool pool : pools) {
    const JobsByRank& reserved = jobs_on(QueueList::reserved, pool);
    for (auto last = reserved.rbegin(); last != reserved.rend() && job.rank.may_displace(last->first);
         ++last) {
      if (last->second->is_booked() && !is_too_late_to_displace(*last->second))
        others.push_back(last->second);
    }
  }
  std::ranges::sort(others, std::greater{}, &JobEntry::rank);
  std::vector<BookingKey> bookings(others.size());
  std::ranges::transform(others, bookings.begin(), &Job::booking_key);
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
  for (const Pool pool : pools) {
    const JobsByRank& inadmissible = jobs_on(QueueList::inadmissible, pool);
    for (auto next = inadmissible.begin(); next != inadmissible.end();) {
      JobEntry& job = *next++->second;
      if (changed == nullptr || may_use_any(job, [&](const Cluster* cluster) { return cluster == changed; }))
        retry(job);
    }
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
