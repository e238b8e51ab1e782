#include "broker/scheduler/planning_attempt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace tutti::broker {

void PlanningAttempts::begin(JobEntry& job, PlanningGoal goal, std::vector<const Cluster*> clusters) {
  job.planning = std::make_shared<PlanningAttempt>(PlanningAttempt{
      .goal = goal,
      .clusters = std::move(clusters),
      .had_plan = job.is_booked(),
      .seeks_earlier_start = job.is_booked() && !job.plan()->must_move,
      .keeps_turn_until = is_likely_costly(job) ? clock_.now() : clock_.now() + timing_.patience,
      .pool = job.pool,
      .displaceable = preemptor_.displaceable_by(job),
      .explanation = {.as_of = queue_.generation(), .given_at = clock_.now()}});
  jobs_.emplace(job.id, &job);

  switch (goal.kind) {
    case PlanningGoal::Kind::earliest:
      order_.join(job);
      job.tried_to_start_at = job.tried_to_reserve_at = queue_.generation();
      job.priority_raised = false;
      if (goal.may_reserve && !job.spec->start && job.list != QueueList::reserved)
        set_reservations_added(job, 1);
      break;
    case PlanningGoal::Kind::start_now:
      order_.join(job);
      job.tried_to_start_at = queue_.generation();
      break;
    case PlanningGoal::Kind::preempt:
      job.tried_to_preempt_at = queue_.generation();
      job.why_preemption_failed.clear();
      break;
    case PlanningGoal::Kind::time_placeholders:
    case PlanningGoal::Kind::join_placeholders:
      break;
  }
}

// Costly jobs tend to come in batches, and the others should not have to wait for each to prove costly.
bool PlanningAttempts::is_likely_costly(const JobEntry& job) const {
  constexpr std::size_t many_parts = 16;
  constexpr Seconds remembered_for{60};
  if (job.exhausted_attempts > 0) return true;
  if (job.needs.size() < many_parts) return false;
  const auto last = last_exhaustion_.find(job.user);
  return last != last_exhaustion_.end() && clock_.now() < last->second + remembered_for;
}

bool PlanningAttempts::is_within_depth(const JobEntry& job, std::int64_t depth) const {
  const auto reserved = queue_.read(QueueList::reserved, job.pool);
  const std::int64_t made = queue_.count(QueueList::reserved, job.pool);
  std::int64_t expected = made + reservations_added_[static_cast<std::size_t>(job.pool)];
  if (expected < depth) return true;
  // This is so for most of a long queue, and needs no counting.
  if (made >= depth && (made == 0 || reserved.back().rank < job.rank)) return false;

  for (const auto& [id, other] : jobs_) {
    const PlanningAttempt& attempt = *other->planning;
    if (attempt.pool == job.pool && attempt.reservations_added > 0 && job.rank < other->rank) --expected;
  }
  for (const JobEntry& other : reserved | std::views::reverse) {
    if (expected < depth || other.rank < job.rank) break;
    --expected;
  }
  return expected < depth;
}

void PlanningAttempts::set_reservations_added(JobEntry& job, int count) {
  PlanningAttempt& attempt = *job.planning;
  reservations_added_[static_cast<std::size_t>(attempt.pool)] +=
      count - std::exchange(attempt.reservations_added, count);
}

void PlanningAttempts::end(JobEntry& job) {
  set_reservations_added(job, 0);
  refund(job.planning->limit_uses);
  for (const JobId follower : job.planning->followers) queue_.retry_at(follower, clock_.now());
  order_.leave(*job.planning);
  job.planning.reset();
  jobs_.erase(job.id);
  journal_.mark_changed(job);
}

void PlanningAttempts::cancel(JobEntry& job) {
  if (!job.planning) return;
  if (const auto& draft = job.planning->draft) {
    for (const ClusterBooking& booking : draft->bookings) {
      if (!booking.placeholder) federation_.send(booking.cluster, peer::Release{{job.id, draft->attempt}});
    }
  }
  if (!job.planning->limit_uses.empty()) queue_.quota_freed();
  end(job);
}

void PlanningAttempts::leave_pending(JobEntry& job, Reason reason, QueueList list, Instant retry_at) {
  job.explanation = std::make_unique<Explanation>(std::move(job.planning->explanation));
  job.explanation->reason = reason;
  job.explanation->permanent &= !reason.blockers.empty();
  end(job);
  lifecycle_.accept(job);
  if (job.is_booked()) lifecycle_.requeue(job, std::move(reason));

  // Resources that were freed during the attempt may have come too late for its probes to see them.
  const bool probes_are_stale = list != QueueList::backlog && queue_.freed_since(job, job.tried_to_start_at);
  queue_.move_to(job, probes_are_stale ? QueueList::backlog : list);
  if (probes_are_stale) queue_.retry(job);
  queue_.retry_at(job.id, retry_at);
}

void PlanningAttempts::retry(JobEntry& job, Reason reason) {
  constexpr int tries_without_backoff = 3;
  constexpr Millis first_backoff{100};
  constexpr Millis backoff_while_gathering{1000};

  cancel(job);
  const int tries = ++job.refused_holds;
  if (job.phase() == Phase::gathering) {
    // Every second try allows for nodes to boot, and so has no time to lose.
    job.backoff_until = clock_.now() + (tries % 2 == 1 ? Millis{0} : backoff_while_gathering);
    return;
  }
  if (tries > tries_without_backoff) {
    job.backoff_until = clock_.now() + first_backoff * (1 << std::min(tries - tries_without_backoff, 7));
    if (job.is_booked() && job.plan()->must_move) lifecycle_.requeue(job, reason);
  }
  if (!job.is_booked()) job.reason = std::move(reason);
  queue_.retry(job);
}

void PlanningAttempts::count_exhaustion(JobEntry& job, Reason reason) {
  const bool keeps_its_plan = job.planning->seeks_earlier_start;
  cancel(job);
  const int times = ++job.exhausted_attempts;
  last_exhaustion_[job.user] = clock_.now();
  if (keeps_its_plan) return;
  if (!job.is_accepted()) return lifecycle_.reject(job, std::move(reason.text));
  if (times >= most_exhausted_attempts) {
    reason.text += fmt::format("; it was given up after {} tries with this result", times);
    return lifecycle_.finish(job, JobState::failed, std::move(reason));
  }
  if (job.is_booked()) lifecycle_.requeue(job, reason);
  job.reason = std::move(reason);
  job.backoff_until = clock_.now() + Seconds{times};
}

}  // namespace tutti::broker
