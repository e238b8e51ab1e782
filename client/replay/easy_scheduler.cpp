#include "client/replay/easy_scheduler.hpp"

#include <algorithm>
#include <set>

namespace tutti::replay {

bool EasyScheduler::reserve(Id id, Allocation allocation) {
  if (!std::ranges::includes(nodes_free_for(allocation.interval), allocation.ranks)) return false;
  reservations_[id] = std::move(allocation);
  return true;
}

void EasyScheduler::remove(Id id) {
  if (const auto job = running_.extract(id)) {
    for (const std::int64_t rank : job.mapped().ranks) busy_until_[rank] = {};
  } else if (reservations_.erase(id) == 0) {
    queue_.remove_if([id](const Job& queued) { return queued.id == id; });
  }
}

std::vector<EasyScheduler::Id> EasyScheduler::schedule(Time now) {
  std::vector<Id> started;
  plan_.reset();
  auto idle = idle_nodes(now);
  for (auto job = queue_.begin(); job != queue_.end() && !(plan_ && idle.empty());) {
    // A job takes the nodes that are needed again soonest, and leaves the others for longer jobs.
    const auto first = idle.lower_bound(now + job->limit);
    if (job->nodes > std::ssize(idle) || job->nodes > std::distance(first, idle.end())) {
      if (!plan_) {
        plan_ = plan_for(*job, now);
        idle = idle_nodes(now);
      }
      ++job;
      continue;
    }
    Allocation& allocation = running_[job->id] = {.interval = {now, now + job->limit}};
    for (auto node = first; std::ssize(allocation.ranks) < job->nodes; node = idle.erase(node)) {
      allocation.ranks.push_back(node->second);
      busy_until_[node->second] = allocation.interval.end;
    }
    started.push_back(job->id);
    job = queue_.erase(job);
  }
  return started;
}

std::vector<std::int64_t> EasyScheduler::nodes_free_for(Interval interval) const {
  std::vector<bool> reserved(busy_until_.size());
  for (const auto& [id, reservation] : reservations_) {
    if (!reservation.interval.overlaps(interval)) continue;
    for (const std::int64_t rank : reservation.ranks) reserved[rank] = true;
  }
  std::vector<std::int64_t> ranks;
  for (std::int64_t rank = 0; rank < std::ssize(busy_until_); ++rank) {
    if (busy_until_[rank] <= interval.start && !reserved[rank]) ranks.push_back(rank);
  }
  return ranks;
}

// The plan takes the nodes that come free last, which leaves the most of the idle ones for backfilling.
EasyScheduler::Allocation EasyScheduler::plan_for(const Job& job, Time now) const {
  std::vector<Time> ends = busy_until_;
  std::ranges::nth_element(ends, ends.begin() + job.nodes - 1);
  const Time soonest = std::max(now, ends[job.nodes - 1]);
  std::set<Time> starts{soonest};
  for (const auto* allocations : {&running_, &reservations_}) {
    for (const auto& [id, allocation] : *allocations)
      starts.insert(std::max(soonest, allocation.interval.end));
  }
  Allocation plan;
  for (auto start = starts.begin(); std::ssize(plan.ranks) < job.nodes; ++start) {
    plan.interval = {*start, *start + job.limit};
    plan.ranks = nodes_free_for(plan.interval);
  }
  std::ranges::stable_sort(plan.ranks, std::greater{},
                           [this](std::int64_t rank) { return busy_until_[rank]; });
  plan.ranks.resize(job.nodes);
  return plan;
}

// By the time until which each may be used.
std::multimap<Time, std::int64_t> EasyScheduler::idle_nodes(Time now) const {
  std::vector<Time> free_until(busy_until_.size(), never);
  const auto keep_clear = [&](const Allocation& allocation) {
    if (allocation.interval.end <= now) return;
    for (const std::int64_t rank : allocation.ranks)
      free_until[rank] = std::min(free_until[rank], allocation.interval.start);
  };
  for (const auto& [id, reservation] : reservations_) keep_clear(reservation);
  if (plan_) keep_clear(*plan_);
  std::multimap<Time, std::int64_t> idle;
  for (std::int64_t rank = 0; rank < std::ssize(busy_until_); ++rank) {
    if (busy_until_[rank] == Time{} && free_until[rank] > now) idle.emplace(free_until[rank], rank);
  }
  return idle;
}

}  // namespace tutti::replay
