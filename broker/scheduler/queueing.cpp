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

// Both enforce_times() and enqueue() may end the job, so its phase is read again after each.
Instant Scheduler::job_changed(JobEntry& job) {
  const bool awaits_a_plan = job.phase() == Phase::admitting || job.phase() == Phase::queued;
  Instant due = awaits_a_plan ? eligibility_.enforce_times(job) : Instant{never};
  if (job.is_pending() && job.needs.empty()) replan(job);
  if (job.is_pending() && job.phase() != Phase::validating)
    due = std::min(due, job.is_booked() ? enqueue_booked(job) : enqueue(job));
  if (!job.is_pending()) dequeue(job);

  due = std::min(due, track_move(job));
  recharge(job);
  placeholders_.update(job);
  preemptor_.update(job);
  jobs_.update(job);
  return due;
}

// For a job that has no plan.
Instant Scheduler::enqueue(JobEntry& job) {
  const Instant now = clock_.now();
  if (now >= job.submitted + longest_admission) lifecycle_.accept(job);
  Instant due = job.is_accepted() ? Instant{never} : job.submitted + longest_admission;

  // The job may have lost its plan while an attempt was trying to move it, or to join its placeholders.
  if (job.planning && job.planning->had_plan) attempts_.cancel(job);

  // From this time on, the job's not-before is close enough to count as now.
  const auto& not_before = job.spec->not_before;
  const Instant opens =
      not_before ? now + (*not_before - immediate_start(federation_, job.needs, now)) : Instant{};
  if (opens > now) due = std::min(due, std::max<Instant>(this_second(opens), now + Millis{100}));

  auto ineligible = eligibility_.check(job);
  // Under fcfs a job that waits for its not-before would block every job behind it.
  if (!ineligible && is_fcfs() && opens > now)
    ineligible = reason_from({PrefilterFailure::Kind::not_before}, job);
  if (!job.is_pending()) return never;

  if (ineligible || now < job.backoff_until) {
    attempts_.cancel(job);
    queue_.move_to(job, QueueList::none);
    if (!ineligible) return std::min(due, job.backoff_until);
    lifecycle_.accept(job);
    job.reason = *std::move(ineligible);
    job.eligible_since.reset();
    return due;
  }

  if (!job.eligible_since) job.eligible_since = now;
  if (job.list == QueueList::none || job.list == QueueList::reserved || job.list == QueueList::preempting) {
    queue_.move_to(job, QueueList::backlog);
    queue_.retry(job);
  }
  if (opens <= now && job.awaits_not_before) queue_.retry(job);
  job.awaits_not_before = opens > now;
  queue_.mark_due(job);

  const Instant may_preempt = preemptor_.may_preempt_from(job);
  return may_preempt > now ? std::min(due, may_preempt) : due;
}

// For a job that has a plan and has not begun.
Instant Scheduler::enqueue_booked(JobEntry& job) {
  const Instant now = clock_.now();
  queue_.move_to(job, list_for(job.phase()));
  if (!job.eligible_since) job.eligible_since = now;
  if (job.list != QueueList::none || job.plan()->must_move || job.phase() == Phase::gathering)
    queue_.mark_due(job);

  Instant due = never;
  for (const Instant time : {job.backoff_until, preemptor_.may_preempt_from(job)}) {
    if (time > now) due = std::min(due, time);
  }
  return due;
}

// For a job that has begun, or is over.
void Scheduler::dequeue(JobEntry& job) {
  attempts_.cancel(job);
  queue_.move_to(job, QueueList::none);
  queue_.clear_due(job);
  queue_.retry_at(job, never);
  job.eligible_since.reset();
  job.needs = {};
  job.cached_signature.reset();
  if (!job.is_over()) return;
  fair_share_.update_soon();
  eligibility_.job_ended(job);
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
  job.needs = needs_of(*job.spec, federation_);
  job.cached_signature.reset();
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
  if (job.list == QueueList::reserved) queue_.resources_freed_everywhere();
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
