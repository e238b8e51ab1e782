#include "broker/scheduler/planning_attempt.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tutti::broker {

void PlanningAttempts::begin(JobEntry& job, PlanningGoal goal, std::vector<const Cluster*> clusters) {
  job.planning = std::make_shared<PlanningAttempt>(
      PlanningAttempt{.goal = goal,
                      .clusters = std::move(clusters),
                      .had_plan = job.is_booked(),
                      .seeks_earlier_start = job.is_booked() && !job.plan()->must_move,
                      .displaceable = queue_.displaceable_by(job)});
  jobs_.emplace(job.id, &job);

  switch (goal.kind) {
    case PlanningGoal::Kind::earliest:
      job.tried_to_start_at = job.tried_to_reserve_at = queue_.generation();
      job.priority_raised = false;
      if (goal.may_reserve && !job.spec->start && job.list != QueueList::reserved)
        set_reservations_added(job, 1);
      break;
    case PlanningGoal::Kind::start_now:
      job.tried_to_start_at = queue_.generation();
      break;
    case PlanningGoal::Kind::preempt:
      job.tried_to_preempt_at = queue_.generation();
      break;
    case PlanningGoal::Kind::join_placeholders:
      break;
  }
}

void PlanningAttempts::set_reservations_added(JobEntry& job, int count) {
  reservations_added_ += count - std::exchange(job.planning->reservations_added, count);
}

void PlanningAttempts::end(JobEntry& job) {
  set_reservations_added(job, 0);
  refund(job.planning->limit_uses);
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
  end(job);
  lifecycle_.accept(job);
  if (job.is_booked()) lifecycle_.requeue(job, reason);
  job.reason = std::move(reason);

  // Resources that were freed during the attempt may have come too late for its probes to see them.
  const bool probes_are_stale = list != QueueList::backlog && queue_.freed_since(job, job.tried_to_start_at);
  queue_.move_to(job, probes_are_stale ? QueueList::backlog : list);
  if (probes_are_stale) queue_.retry(job);
  queue_.retry_at(job, retry_at);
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

Reason reason_for_booking(const Plan& plan, std::vector<Blocker> blockers) {
  if (!blockers.empty()) return reason_from(std::move(blockers));
  return {ReasonCode::start_time,
          fmt::format("it is booked on {} for {}", plan.cluster_names(), to_text(plan.start))};
}

}  // namespace tutti::broker
