#include "broker/scheduler/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "broker/scheduler/planning_order.hpp"

namespace tutti::broker {

Scheduler::Scheduler(const Clock& clock, const Settings& settings, Federation& federation, JobTable& jobs,
                     Lifecycle& lifecycle, Journal& journal, const UsageHistory& usage, QuotaTracker& quotas,
                     WindowFinder& finder)
    : clock_(clock),
      policy_(settings.policy),
      federation_(federation),
      jobs_(jobs),
      lifecycle_(lifecycle),
      journal_(journal),
      quotas_(quotas),
      queue_(clock, federation, quotas),
      fair_share_(clock, policy_, jobs, usage, queue_),
      eligibility_(clock, policy_, jobs, lifecycle, journal),
      prefilter_(clock, federation, quotas, queue_),
      attempts_(clock, federation, lifecycle, journal, queue_),
      preemptor_(clock, policy_, federation, jobs, lifecycle, queue_),
      victim_finder_(clock, settings.timing, federation, jobs, quotas, finder, queue_, preemptor_),
      committer_(settings, federation, jobs, lifecycle, quotas, queue_, attempts_, preemptor_),
      placeholders_(clock, federation, lifecycle, queue_, attempts_, committer_),
      planner_(clock, federation, lifecycle, finder, queue_, prefilter_, attempts_, preemptor_, placeholders_,
               committer_) {}

bool Scheduler::cycle() {
  // 1. Order the queue.
  fair_share_.update_if_due();

  // 2. Find the jobs that are worth a look.
  mark_due_for_freed_resources();
  mark_heads_due();
  if (queue_.due().empty()) return false;

  const Instant now = clock_.now();
  PlanningOrder order(now, federation_, quotas_, attempts_.jobs());
  for (const auto& [id, job] : moving_) order.take_turn(*job, clusters_to_ask(federation_, job->needs, now));

  for (auto next = queue_.due().begin(); next != queue_.due().end() && !order.is_saturated();) {
    JobEntry& job = *next++->second;
    if (job.planning) continue;

    // 3. Decide what the job may try: to start now, to reserve, to preempt, or nothing.
    const auto goal = job.phase() == Phase::validating ? PlanningGoal{} : goal_for(job);
    if (!goal) {
      queue_.clear_due(job);
      continue;
    }

    // 4. Leave it due if a job ahead of it is being planned on the same clusters.
    auto clusters = clusters_to_ask(federation_, job.needs, now);
    if (!order.take_turn(job, clusters)) continue;

    // 5. Plan it. That goes on when its clusters answer, and ends in a commit or back in the queue.
    queue_.clear_due(job);
    plan(job, *goal, std::move(clusters));
    // An attempt that has ended or is holding has changed the queue,
    // and no longer keeps the next job waiting.
    if (!job.planning || job.planning->draft) return true;
  }
  return false;
}

void Scheduler::run_timers() {
  while (const auto id = queue_.pop_retry()) {
    JobEntry* job = jobs_.find(*id);
    if (job == nullptr || !job->is_pending()) continue;
    journal_.mark_changed(*job);
    queue_.retry(*job);
  }
}

// One pass over the pending jobs, in memory, for those that might use what was freed since the last cycle.
void Scheduler::mark_due_for_freed_resources() {
  const Generation since = std::exchange(last_cycle_at_, queue_.generation());
  if (since == queue_.generation()) return;

  const PendingQueue::JobsByRank& blocked = queue_.on(QueueList::blocked);
  for (auto next = blocked.begin(); next != blocked.end();) {
    JobEntry& job = *next++->second;
    if (queue_.freed_since(job, since)) queue_.retry(job);
  }

  for (const QueueList list : {QueueList::preempting, QueueList::reserved, QueueList::backlog}) {
    if (list == QueueList::backlog && is_fcfs()) continue;  // there is no backfill
    for (const auto& [rank, job] : queue_.on(list)) {
      if (!queue_.freed_since(*job, since)) continue;
      if (!prefilter_.check(*job) || preemptor_.may_help(*job) || may_use_placeholders(*job))
        queue_.mark_due(*job);
    }
  }
}

// The first job of the queue always takes the earliest time that it can. The first job with no plan gets a
// reservation, if the queue policy allows one more.
void Scheduler::mark_heads_due() {
  JobEntry* head = queue_.head();
  if (head != nullptr && queue_.freed_since(*head, head->tried_to_reserve_at)) queue_.mark_due(*head);
  for (const auto& [rank, job] : queue_.on(QueueList::backlog)) {
    if (job->planning) continue;
    if (may_reserve(*job)) queue_.mark_due(*job);
    break;
  }
}

// A job may be booked for later if it has a fixed start or a reservation already, if the reservation depth is
// not used up, or if it is ahead of the last job that has a reservation.
bool Scheduler::may_reserve(const JobEntry& job) const {
  const auto reserved = queue_.reserved();
  return job.spec->start || job.list == QueueList::reserved ||
         attempts_.expected_reservations() < reservation_depth(policy_) ||
         (!reserved.empty() && job.rank < reserved.back().rank);
}

// Placeholders wait in a site's own queue, so they are submitted whether or not there is room now.
bool Scheduler::may_use_placeholders(const JobEntry& job) const {
  return !job.is_booked() && any_cluster(federation_, job.needs, [](const Cluster& cluster) {
    return cluster.up && cluster.uses_placeholders();
  });
}

std::optional<PlanningGoal> Scheduler::goal_for(JobEntry& job) {
  using enum PlanningGoal::Kind;
  if (clock_.now() < job.backoff_until) return std::nullopt;
  if (job.phase() == Phase::gathering)
    return has_gathered(job) ? std::optional{PlanningGoal{join_placeholders}} : std::nullopt;
  if (job.is_booked() && job.plan()->must_move)
    return PlanningGoal{.kind = earliest, .may_reserve = may_reserve(job)};
  if (job.list == QueueList::none || job.list == QueueList::inadmissible) return std::nullopt;

  if (is_fcfs() && !job.is_booked() && !job.spec->start && job.list == QueueList::backlog &&
      &job != queue_.head()) {
    job.reason = {ReasonCode::queue_order,
                  "jobs ahead of it in the queue go first, as the queue policy is fcfs"};
    // It may not start, but its submitter is still waiting to hear whether its deadline can be met.
    return job.is_accepted() ? std::nullopt
                             : std::optional{PlanningGoal{.kind = earliest, .may_start = false}};
  }

  if (job.list != QueueList::blocked) {
    if (const auto goal = goal_without_preemption(job)) return goal;
  }
  if (preemptor_.may_help(job) && queue_.freed_since(job, job.tried_to_preempt_at))
    return PlanningGoal{preempt};
  return std::nullopt;
}

std::optional<PlanningGoal> Scheduler::goal_without_preemption(JobEntry& job) {
  using enum PlanningGoal::Kind;
  const JobSpec& spec = *job.spec;
  const bool earliest_may_have_changed = queue_.freed_since(job, job.tried_to_reserve_at);

  if (const auto& plan = job.plan()) {
    const Time soonest =
        std::max(immediate_start(federation_, job.needs, clock_.now()), spec.not_before.value_or(Time{}));
    if (plan->start <= soonest || spec.prefer == Preference::longest) {  // there is nothing to gain by moving
      job.tried_to_reserve_at = queue_.generation();
      return std::nullopt;
    }
    if (!plan->is_secured() && job.list != QueueList::preempting) return std::nullopt;
    // Only the first job moves its reservation up. The others move only if they can start now.
    if (job.list == QueueList::reserved && (&job == queue_.head() || job.priority_raised) &&
        earliest_may_have_changed)
      return PlanningGoal{.kind = earliest, .may_reserve = true};
  } else {
    if (may_reserve(job)) return PlanningGoal{.kind = earliest, .may_reserve = true};
    if (earliest_may_have_changed && (!job.is_accepted() || is_fcfs() || may_use_placeholders(job)))
      return PlanningGoal{earliest};
  }

  // Backfill.
  if (!queue_.freed_since(job, job.tried_to_start_at)) return std::nullopt;
  if (const auto failure = prefilter_.check(job)) {
    if (!job.is_booked() && job.tried_to_start_at == 0) job.reason = reason_from(*failure, job);
    job.tried_to_start_at = queue_.generation();
    return std::nullopt;
  }
  return PlanningGoal{spec.prefer == Preference::longest ? earliest : start_now};
}

void Scheduler::plan(JobEntry& job, PlanningGoal goal, std::vector<const Cluster*> clusters) {
  attempts_.begin(job, goal, std::move(clusters));
  switch (goal.kind) {
    case PlanningGoal::Kind::start_now:
    case PlanningGoal::Kind::earliest:
      return planner_.place(job);
    case PlanningGoal::Kind::join_placeholders:
      return placeholders_.join(job);
    case PlanningGoal::Kind::preempt:
      return victim_finder_.find(job, [this, &job](std::optional<Plan> draft) {
        if (!draft) return attempts_.end(job);
        job.planning->reason = {ReasonCode::preempting,
                                "it starts once the jobs that it preempts have stopped"};
        committer_.hold(job, *std::move(draft));
      });
  }
}

}  // namespace tutti::broker
