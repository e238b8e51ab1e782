// Puts jobs into the pending queue and takes them out. The engine calls job_changed() after every change to a
// job, whatever made it, so the code that changes jobs need not know which phase belongs on which list.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/scheduler/scheduler.hpp"

namespace tutti::broker {
namespace {

// A job whose start or deadline has not been settled after this long is accepted, so that its submitter gets
// an answer. It may still fail later.
constexpr Millis longest_admission{2500};

// How long jobs wait behind one that has moved, for its site to confirm the new place.
constexpr Seconds longest_confirmation{2};

// A job whose not-before is further off than this is deferred.
constexpr Seconds far_off{60};

// Whether each old use lies within a new use of its own, so that the change frees nothing.
bool frees_nothing(std::span<const LimitUse> old_uses, std::vector<LimitUse> uses) {
  for (const LimitUse& old : old_uses) {
    const auto cover = std::ranges::find_if(uses, [&](const LimitUse& use) {
      return use.calendar == old.calendar && use.amount >= old.amount &&
             use.interval.start <= old.interval.start && use.interval.end >= old.interval.end;
    });
    if (cover == uses.end()) return false;
    uses.erase(cover);
  }
  return true;
}

}  // namespace

// Several of these steps may end the job, so its phase is read again after each.
Instant Scheduler::job_changed(JobEntry& job) {
  if (job.is_pending() && job.needs.empty()) replan(job);
  apply_dependencies(job);
  const bool awaits_a_plan = job.phase() == Phase::admitting || job.phase() == Phase::queued;
  Instant due = awaits_a_plan ? enforce_times(job) : Instant{never};
  if (job.array && job.phase() != Phase::validating)
    arrays_.apply_throttle(job, job.is_pending() && !eligibility_.check_but_for_throttle(job));
  if (job.is_pending()) due = std::min(due, update_pool(job));
  if (job.is_pending() && job.phase() != Phase::validating)
    due = std::min(due, job.is_booked() ? enqueue_booked(job) : enqueue(job));
  if (!job.is_pending()) dequeue(job);

  due = std::min(due, track_move(job));
  recharge(job);
  placeholders_.update(job);
  preemptor_.update(job);
  jobs_.update(job);
  explainer_.look_again();
  return due;
}

void Scheduler::apply_dependencies(JobEntry& job) {
  if (job.spec->dependencies.empty() || job.dependencies_met || job.phase() == Phase::validating ||
      job.is_over())
    return;
  if (const auto& failed = job.failed_dependency) {
    lifecycle_.accept(job);
    const auto text =
        failed->kind == Dependency::Kind::afternotok
            ? fmt::format("it was to run only if {} failed, but that completed", awaited_text(*failed))
            : fmt::format("{}, on which it depends, did not complete", awaited_text(*failed));
    return lifecycle_.finish(job, JobState::failed, {ReasonCode::dependency, text});
  }
  job.dependencies_met = job.unmet_dependencies == 0;
  if (job.dependencies_met) journal_.save(job);
}

// Fails a job that has no plan if it is too late for its fixed start or its deadline. Returns when that will
// be so.
Instant Scheduler::enforce_times(JobEntry& job) {
  const JobSpec& spec = *job.spec;
  if (!spec.start && !spec.deadline) return never;
  const Instant too_late =
      spec.start ? job.latest_start() + fixed_start_leeway : *spec.deadline - *spec.duration + Millis{1};
  if (clock_.now() < too_late) return too_late;

  const ReasonCode code = spec.start ? ReasonCode::start_missed : ReasonCode::deadline_missed;
  // The job's explanation may have lapsed with this very moment, and is still the best account of its past.
  Reason why = reasons_.of(job);
  const bool was_explained = job.explanation && !job.explanation->reason.code.empty();
  if (why.code == ReasonCode::queued && was_explained && !reasons_.absent_clusters(job))
    why = job.explanation->reason;
  auto text = fmt::format("its {} can no longer be met: {}", spec.start ? "start" : "deadline", why.text);
  if (job.is_accepted()) {
    lifecycle_.finish(job, JobState::failed, {code, std::move(text)});
  } else {
    lifecycle_.reject(job, std::move(text));
  }
  return never;
}

// A deferred job that is booked for its very not-before stays deferred, so that it keeps that booking.
Pool Scheduler::pool_for(const JobEntry& job) const {
  const auto& not_before = job.spec->not_before;
  if (!not_before || is_fcfs()) return Pool::current;
  const bool stays = job.pool == Pool::deferred && job.is_booked_for_its_not_before();
  return stays || *not_before > clock_.now() + far_off ? Pool::deferred : Pool::current;
}

// Returns when the job's pool may change by itself.
Instant Scheduler::update_pool(JobEntry& job) {
  if (const Pool pool = pool_for(job); pool != job.pool) {
    queue_.set_pool(job, pool);
    if (job.list == QueueList::reserved) committer_.trim_reservations(pool);
  }
  const Instant comes_near = job.spec->not_before.value_or(Time{}) - far_off;
  return comes_near > clock_.now() ? comes_near : Instant{never};
}

// Once a job's not-before counts as now, it may start on what was freed earlier. Returns when that will be.
Instant Scheduler::watch_not_before(JobEntry& job) {
  const Instant now = clock_.now();
  const Instant opens = eligibility_.opens_at(job);
  if (std::exchange(job.awaits_not_before, opens > now) && opens <= now) queue_.retry(job);
  return opens > now ? std::max<Instant>(this_second(opens), now + Millis{100}) : Instant{never};
}

// For a job that has no plan.
Instant Scheduler::enqueue(JobEntry& job) {
  const Instant now = clock_.now();
  if (now >= job.submitted + longest_admission) lifecycle_.accept(job);
  Instant due = job.is_accepted() ? Instant{never} : job.submitted + longest_admission;

  // The job may have lost its plan while an attempt was trying to move it, or to join its placeholders.
  if (job.planning && job.planning->had_plan) attempts_.cancel(job);

  due = std::min(due, watch_not_before(job));
  const auto ineligible = eligibility_.check(job);
  if (ineligible || now < job.backoff_until) {
    attempts_.cancel(job);
    queue_.move_to(job, QueueList::none);
    if (!ineligible) return std::min(due, job.backoff_until);
    lifecycle_.accept(job);
    job.eligible_since.reset();
    return ineligible->until > now ? std::min<Instant>(due, *ineligible->until) : due;
  }

  if (!job.eligible_since) job.eligible_since = now;
  if (job.list != QueueList::backlog && job.list != QueueList::blocked &&
      job.list != QueueList::inadmissible) {
    queue_.move_to(job, QueueList::backlog);
    queue_.retry(job);
  }
  queue_.mark_due(job);

  const Instant may_preempt = preemptor_.may_preempt_from(job);
  return may_preempt > now ? std::min(due, may_preempt) : due;
}

// For a job that has a plan and has not begun.
Instant Scheduler::enqueue_booked(JobEntry& job) {
  const Instant now = clock_.now();
  queue_.move_to(job, list_for(job, job.phase()));
  if (!job.eligible_since) job.eligible_since = now;
  if (job.list != QueueList::none || job.plan()->must_move || job.phase() == Phase::gathering)
    queue_.mark_due(job);

  Instant due = job.list == QueueList::reserved ? watch_not_before(job) : Instant{never};
  for (const Instant time :
       {job.backoff_until, preemptor_.may_preempt_from(job), placeholders_.next_review(job)}) {
    if (time > now) due = std::min(due, time);
  }
  return due;
}

// For a job that has begun, or is over.
void Scheduler::dequeue(JobEntry& job) {
  attempts_.cancel(job);
  queue_.move_to(job, QueueList::none);
  queue_.clear_due(job);
  queue_.retry_at(job.id, never);
  lookahead_.forget(job.id);
  job.eligible_since.reset();
  job.needs = {};
  job.cached_signature.reset();
  job.explanation.reset();
  if (job.phase() != Phase::finished) return;
  fair_share_.update_soon();
  dependencies_.job_ended(job);
}

// A site may turn out to have given a job's new place away. Until the site has confirmed the place, or for a
// moment at most, the jobs behind this one wait, so that it could have its old place back.
Instant Scheduler::track_move(JobEntry& job) {
  const auto has_batch_system = [&](const ClusterBooking& booking) {
    return federation_.at(booking.cluster).inventory.lead > Seconds{0};
  };
  const Instant until = job.moved_at() + longest_confirmation;
  if (job.moving_from() != nullptr && job.is_pending() && clock_.now() < until &&
      std::ranges::any_of(job.plan()->bookings, has_batch_system)) {
    moving_[job.id] = &job;
    return until;
  }
  moving_.erase(job.id);
  return never;
}

// Makes what the job is charged with, under limits and on links, match its plan.
void Scheduler::recharge(JobEntry& job) {
  auto uses = job.is_booked() ? quotas_.uses_of(job, *job.plan()) : std::vector<LimitUse>{};
  if (uses == job.limit_uses) return;
  if (!frees_nothing(job.limit_uses, uses)) queue_.quota_freed();
  refund(job.limit_uses);
  charge(job.limit_uses = std::move(uses));
}

void Scheduler::replan(JobEntry& job) {
  attempts_.cancel(job);
  lookahead_.forget(job.id);
  queue_.set_needs(job, needs_of(*job.spec, federation_));
  job.cached_signature.reset();
  job.explanation.reset();
  job.exhausted_attempts = 0;
  queue_.set_rank(job, fair_share_.rank_of(job));
  queue_.retry(job);
  journal_.mark_changed(job);
  fair_share_.update_soon();
}

void Scheduler::set_priority(JobEntry& job, int priority, const std::string& by) {
  if (priority == job.priority) return;
  job.priority_raised = priority > job.priority;
  job.priority = priority;
  journal_.record(job, fmt::format("priority set to {} by {}", priority, by));
  if (!job.is_pending()) return;

  replan(job);
  if (priority == held_priority && job.is_booked()) lifecycle_.requeue(job, {ReasonCode::held, "it is held"});
  // Jobs that its reservation kept waiting may now be able to displace it.
  if (job.list == QueueList::reserved || job.list == QueueList::yielding) queue_.resources_freed_everywhere();
}

void Scheduler::resources_changed(const Cluster& cluster, bool freed, bool new_capacity) {
  if (freed) queue_.resources_freed(cluster);
  if (new_capacity) retry_inadmissible(&cluster);
}

void Scheduler::retry_inadmissible(const Cluster* changed) {
  prefilter_.forget_inadmissible();
  queue_.retry_inadmissible(changed);
}

void Scheduler::cluster_changed(const Cluster& cluster) {
  if (cluster.up) resources_changed(cluster, true, true);
  for (const auto& [id, job] : jobs_.unfinished()) {
    if (job->plan() && job->plan()->booking_on(cluster.name) != nullptr) journal_.mark_changed(*job);
  }
}

}  // namespace tutti::broker
