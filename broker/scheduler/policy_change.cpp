// Brings what is booked and running into line with a policy that has just come into force,
// at a reload or a start.
#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <tuple>

#include "broker/placement/rules.hpp"
#include "broker/scheduler/scheduler.hpp"

namespace tutti::broker {
namespace {

// When there is no longer room for every plan, they keep their places in this order. A preempting job comes
// before its victims, which are stopping, since its charge overlaps theirs.
constexpr std::array precedence{Phase::running, Phase::preempting, Phase::stopping, Phase::pinned,
                                Phase::reserved};

// The entry of `precedence` under which a booked job counts.
Phase phase_for_precedence(const Job& job) {
  if (job.phase() == Phase::launching) return Phase::running;
  if (job.phase() == Phase::gathering) return Phase::reserved;
  return job.phase() == Phase::at_barrier ? job.phase_before_barrier() : job.phase();
}

// Only what is still to come can be over a limit, and a running job is not preempted for the sake of a link.
std::vector<LimitUse> limit_uses_from(Time now, std::vector<LimitUse> uses) {
  std::erase_if(uses, [&](const LimitUse& use) {
    return use.interval.end <= now || use.calendar->code == ReasonCode::link;
  });
  for (LimitUse& use : uses) use.interval.start = std::max(use.interval.start, now);
  return uses;
}

// Why the policy does not allow this job's plan, beside the plans that have been charged so far.
std::optional<Reason> objection_to(const Job& job, const Policy& policy, const QuotaTracker& quotas,
                                   Instant now) {
  const Plan& plan = *job.plan();
  const QueueRules& queue = queue_rules(policy, job.spec->queue);
  auto violation = find_rule_violation(*job.spec, job.user, policy, now);
  Size size;
  for (const PlannedPart& part : plan.parts) size += plan.size_under_limits(part);
  if (!violation) violation = find_size_violation(size, queue.min_size, queue.max_size, job.spec->queue);
  if (violation) return reason_from({*std::move(violation)});

  const auto is_gone = [&](const std::string& hop) { return quotas.quotas()->network().hop(hop) == nullptr; };
  const bool lost_a_link = std::ranges::any_of(
      plan.routes, [&](const Route& route) { return std::ranges::any_of(route.hops, is_gone); });
  if (lost_a_link || plan.properties != queue.properties ||
      plan.duration > queue.max_duration.value_or(forever))
    return Reason{ReasonCode::policy, "the policy has changed since it was booked"};

  if (const LimitFit fit = check_fit(quotas.uses_of(job, plan)); !fit)
    return Reason{fit.exceeded->code, "it no longer fits " + fit.exceeded->name};
  return std::nullopt;
}

// Adds the job's node-seconds to those of its user's fixed starts, or says why the policy does not allow
// that.
std::optional<Reason> add_fixed_start(const Job& job, std::int64_t& node_seconds, const Policy& policy) {
  const std::int64_t own = job.plan()->node_seconds();
  if (auto violation = find_node_hours_violation(*job.spec, own, node_seconds, policy))
    return reason_from({*std::move(violation)});
  node_seconds += own;
  return std::nullopt;
}

}  // namespace

void Scheduler::apply_policy(bool enforce) {
  for (const auto& [id, job] : jobs_.unfinished()) {
    attempts_.cancel(*job);
    job->limit_uses.clear();
  }
  apply_defaults_to_old_jobs();
  quotas_.reset(policy_);

  for (const auto& [id, job] : jobs_.unfinished()) {
    if (job->is_pending()) replan(*job);
  }
  fair_share_.update();

  if (policy_.preemption && enforce) preempt_down_to_limits();
  requeue_beyond_limits(enforce);
  retry_inadmissible(nullptr);
  queue_.resources_freed_everywhere();
}

// A job from before the policy had banks or queues gets the defaults.
void Scheduler::apply_defaults_to_old_jobs() {
  const auto apply_to = [&](auto& owner) {
    if (!(owner.spec->bank.empty() && !policy_.banks.empty()) &&
        !(owner.spec->queue.empty() && !policy_.queues.empty()))
      return false;
    JobSpec spec = *owner.spec;
    apply_defaults(spec, owner.user, policy_);
    owner.spec = std::make_shared<const JobSpec>(std::move(spec));
    return true;
  };

  std::vector<JobEntry*> sharing;
  for (const auto& [id, job] : jobs_.unfinished()) {
    if (job->array && job->spec == job->array->spec) {
      sharing.push_back(job);
    } else if (apply_to(*job)) {
      journal_.save(*job);
    }
  }
  for (const auto& [id, array] : jobs_.arrays()) {
    if (!array->finished) apply_to(*array);
  }
  for (JobEntry* member : sharing) member->spec = member->array->spec;
}

// Keeps the running jobs that are not preemptible, and then the others for as long as they fit, beginning
// with the one that it would cost most to stop.
void Scheduler::preempt_down_to_limits() {
  std::vector<JobEntry*> running;
  for (const auto& [id, job] : jobs_.active()) {
    if (job->has_begun() && job->phase() != Phase::stopping) running.push_back(job);
  }
  std::ranges::stable_sort(running, std::greater{}, [&](const JobEntry* job) {
    return std::tuple{!job->spec->preemptible, job->priority, preemptor_.work_lost(*job)};
  });

  std::vector<LimitUse> kept;
  for (JobEntry* job : running) {
    const auto uses = limit_uses_from(next_second(clock_.now()), quotas_.uses_of(*job, *job->plan()));
    if (const LimitFit fit = check_fit(uses); !fit && job->spec->preemptible) {
      preemptor_.preempt_to_meet(*fit.exceeded, *job);
      continue;
    }
    charge(uses);
    kept.insert(kept.end(), uses.begin(), uses.end());
  }
  refund(kept);
}

// Charges the plans in order of precedence, and requeues each job that has not begun and no longer fits.
void Scheduler::requeue_beyond_limits(bool enforce) {
  std::vector<JobEntry*> booked;
  for (const auto& [id, job] : jobs_.unfinished()) {
    if (job->is_booked()) booked.push_back(job);
  }
  std::ranges::sort(booked, {}, [](const JobEntry* job) {
    return std::pair{std::ranges::find(precedence, phase_for_precedence(*job)), job->rank};
  });

  std::map<Pool, std::int64_t> reservations;
  std::map<std::string, std::int64_t> fixed_node_seconds;  // by user
  for (JobEntry* job : booked) {
    auto objection = job->has_begun() ? std::nullopt : objection_to(*job, policy_, quotas_, clock_.now());
    const bool is_reservation =
        phase_for_precedence(*job) == Phase::reserved && job->phase() != Phase::gathering;
    if (!objection && is_reservation && ++reservations[pool_for(*job)] > reservation_depth(policy_))
      objection = reason_beyond_depth();
    if (!objection && job->spec->start && !job->has_begun())
      objection = add_fixed_start(*job, fixed_node_seconds[job->user], policy_);
    if (objection && enforce) lifecycle_.requeue(*job, *std::move(objection));
    recharge(*job);
    journal_.mark_changed(*job);
  }
}

}  // namespace tutti::broker
