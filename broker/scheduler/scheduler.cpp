#include "broker/scheduler/scheduler.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "broker/scheduler/planning_order.hpp"

namespace tutti::broker {
namespace {

// What a cycle's work costs, in steps.
constexpr std::size_t steps_a_cluster = 5;
constexpr std::size_t steps_an_attempt = 500;

}  // namespace

Scheduler::Scheduler(const Clock& clock, const Settings& settings, Federation& federation, JobTable& jobs,
                     Lifecycle& lifecycle, Journal& journal, const UsageHistory& usage, QuotaTracker& quotas,
                     WindowFinder& finder, Predictor& predictor, Dependencies& dependencies, Arrays& arrays)
    : clock_(clock),
      policy_(settings.policy),
      timing_(settings.timing),
      federation_(federation),
      jobs_(jobs),
      lifecycle_(lifecycle),
      journal_(journal),
      quotas_(quotas),
      finder_(finder),
      predictor_(predictor),
      dependencies_(dependencies),
      arrays_(arrays),
      queue_(clock, federation, quotas),
      fair_share_(clock, policy_, jobs, usage, queue_),
      eligibility_(clock, policy_, federation, jobs),
      preemptor_(clock, policy_, federation, jobs, lifecycle, queue_),
      prefilter_(clock, federation, quotas, queue_, preemptor_),
      pass_(policy_, federation, queue_, prefilter_, preemptor_),
      hold_order_(clock, settings.timing, quotas),
      attempts_(clock, settings.timing, federation, lifecycle, journal, queue_, preemptor_, hold_order_),
      victim_finder_(clock, settings.timing, federation, jobs, quotas, finder, queue_, preemptor_),
      committer_(settings, federation, jobs, lifecycle, quotas, queue_, attempts_, preemptor_, predictor,
                 hold_order_),
      placeholders_(clock, settings, federation, lifecycle, queue_, attempts_, committer_),
      lookahead_(clock, federation, finder, queue_),
      planner_(clock, federation, lifecycle, finder, queue_, prefilter_, attempts_, preemptor_, eligibility_,
               placeholders_, committer_, lookahead_),
      reasons_(clock, policy_, federation, jobs, queue_, eligibility_, prefilter_, preemptor_),
      explainer_(clock, settings, federation, jobs, finder, queue_, attempts_, preemptor_, reasons_) {}

bool Scheduler::cycle(WorkBudget& budget) {
  if (follow_up_provisional_holds()) return true;

  // 1. Fill the queue from arrays, and order it.
  if (arrays_.split_for_the_queue(budget)) return true;
  fair_share_.update_if_due();

  // 2. Find the jobs that are worth a look.
  if (!pass_.catch_up(budget)) return false;
  mark_heads_due();
  if (next_due(nullptr, budget) == nullptr) return false;
  budget.spend(steps_a_cluster * (federation_.clusters().size() + attempts_.jobs().size()));

  const Instant now = clock_.now();
  PlanningOrder order(now, federation_, quotas_, attempts_.jobs());
  for (const auto& [id, job] : moving_) order.take_turn(*job, clusters_to_ask(federation_, job->needs, now));

  for (const QueueRank* last = nullptr; !order.is_saturated();) {
    JobEntry* next = next_due(last, budget);
    if (next == nullptr) break;
    JobEntry& job = *next;
    last = &job.rank;
    if (job.planning) continue;
    budget.spend(steps_to_look_at(federation_, job.needs));

    // 3. Decide what the job may try: to start now, to reserve, to preempt, or nothing.
    const auto goal = goal_for(job);
    if (!goal) {
      queue_.clear_due(job);
      continue;
    }

    // 4. Have it wait if a job ahead of it is being planned on the same clusters.
    auto clusters = clusters_to_ask(federation_, job.needs, now);
    if (PlanningAttempt* slow = order.slow_attempt_before(job, clusters)) {
      slow->followers.insert(job.id);
      queue_.clear_due(job);
      continue;
    }
    if (!order.take_turn(job, clusters)) continue;

    // 5. Plan it. That goes on when its clusters answer, and ends in a commit or back in the queue.
    queue_.clear_due(job);
    budget.spend(steps_an_attempt);
    plan(job, *goal, std::move(clusters));
    // An attempt that has ended or is holding has changed the queue,
    // and no longer keeps the next job waiting.
    if (!job.planning || job.planning->draft) return true;
  }

  // 6. While that goes on, find out which of the next jobs have no room to start.
  look_ahead(budget);
  return false;
}

void Scheduler::look_ahead(WorkBudget& budget) {
  for (const auto& [rank, job] : queue_.due() | std::views::take(BackfillLookahead::depth)) {
    if (budget.is_spent()) return;
    const bool would_backfill = job->is_booked() ? job->list == QueueList::reserved : !may_reserve(*job);
    if (job->planning || !would_backfill || !lookahead_.is_worth_a_probe(*job)) continue;
    budget.spend(steps_to_look_at(federation_, job->needs));
    if (const auto goal = goal_for(*job); !goal || goal->kind != PlanningGoal::Kind::start_now) continue;
    budget.spend(steps_an_attempt);
    planner_.look_ahead(*job);
  }
}

// The first due job behind that rank, or the first of all. Null if there is none, or the budget is spent.
JobEntry* Scheduler::next_due(const QueueRank* after, WorkBudget& budget) {
  for (; !budget.is_spent(); pass_.go_on_in_backlog(budget)) {
    const auto next = after != nullptr ? queue_.due().upper_bound(*after) : queue_.due().begin();
    if (next != queue_.due().end() && !pass_.has_backlog_left_before(next->first)) return next->second;
    if (!pass_.has_backlog_left()) break;
  }
  return nullptr;
}

// Returns whether any job has changed.
bool Scheduler::follow_up_provisional_holds() {
  bool has_withdrawn = false;
  for (; JobEntry* job = hold_order_.pop_withdrawn(); has_withdrawn = true) {
    attempts_.cancel(*job);
    queue_.retry(*job);
  }
  return has_withdrawn || hold_order_.resume_one();
}

void Scheduler::run_timers() {
  predictor_.forget_idle_clusters();
  while (const auto id = queue_.pop_retry()) {
    JobEntry* job = jobs_.find(*id);
    if (job == nullptr || !job->is_pending()) continue;
    journal_.mark_changed(*job);
    queue_.retry(*job);
  }
}

// The first reservation of each cluster always takes the earliest time that it can. The first job with no
// plan gets a reservation, if the queue policy allows one more.
void Scheduler::mark_heads_due() {
  queue_.mark_heads_due();
  for (const Pool pool : pools) {
    for (const auto& [rank, job] : queue_.on(QueueList::backlog, pool)) {
      if (job->planning) continue;
      if (may_reserve(*job) || (is_fcfs() && queue_.freed_since(*job, job->tried_to_reserve_at)))
        queue_.mark_due(*job);
      break;
    }
  }
}

// Whether the job may be booked for later. If that exceeds the depth, the last job loses its reservation.
bool Scheduler::may_reserve(const JobEntry& job) const {
  return job.spec->start || job.list == QueueList::reserved ||
         attempts_.is_within_depth(job, reservation_depth(policy_));
}

std::optional<PlanningGoal> Scheduler::goal_for(JobEntry& job) {
  using enum PlanningGoal::Kind;
  // A job that is being validated keeps its position with an idle goal, unless that would take long.
  if (job.phase() == Phase::validating) {
    const bool is_slow =
        clock_.now() >= job.submitted + timing_.patience || finder_.is_holding_back(job.user);
    return is_slow ? std::nullopt : std::optional{PlanningGoal{}};
  }
  if (clock_.now() < job.backoff_until) return std::nullopt;
  if (job.phase() == Phase::gathering) return placeholders_.goal_for(job);
  if (job.is_booked() && job.plan()->must_move)
    return PlanningGoal{.kind = earliest, .may_reserve = may_reserve(job)};
  if (job.list == QueueList::none || job.list == QueueList::yielding || job.list == QueueList::inadmissible)
    return std::nullopt;

  if (is_fcfs() && !job.is_booked() && queue_.waits_its_turn(job)) {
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
    const Time soonest = std::max(immediate_start(federation_, job, job.needs, clock_.now()),
                                  spec.not_before.value_or(Time{}));
    const bool gains_nothing = plan->start <= soonest || spec.prefer == Preference::longest;
    if (gains_nothing || job.exhausted_attempts >= most_exhausted_attempts) {
      job.tried_to_reserve_at = queue_.generation();
      return std::nullopt;
    }
    if (!plan->is_secured() && job.list != QueueList::preempting) return std::nullopt;
    // Only a cluster's first job moves its reservation up. The others move only if they can start now.
    if (job.list == QueueList::reserved && earliest_may_have_changed &&
        (job.priority_raised || queue_.is_head(job)))
      return PlanningGoal{.kind = earliest, .may_reserve = true};
  } else {
    if (may_reserve(job)) return PlanningGoal{.kind = earliest, .may_reserve = true};
    if (earliest_may_have_changed &&
        (!job.is_accepted() || is_fcfs() || any_uses_placeholders(federation_, job.needs)))
      return PlanningGoal{earliest};
  }

  // Backfill.
  if (!queue_.freed_since(job, job.tried_to_start_at)) return std::nullopt;
  if (prefilter_.check(job)) {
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
    case PlanningGoal::Kind::time_placeholders:
      return placeholders_.review(job);
    case PlanningGoal::Kind::join_placeholders:
      return placeholders_.join(job);
    case PlanningGoal::Kind::preempt:
      return victim_finder_.find(job, [this, &job](std::optional<Plan> draft) {
        if (!draft) return attempts_.end(job);
        committer_.hold(job, *std::move(draft));
      });
  }
}

}  // namespace tutti::broker
