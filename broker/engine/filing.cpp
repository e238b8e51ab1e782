// Keeps the scheduler's indexes true to each job's stored state, whatever changed it.
#include <fmt/format.h>

#include <algorithm>

#include "broker/engine/scheduler.hpp"
#include "broker/engine/screening.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

// A submitter who is owed a verdict on a start or deadline gets the benefit of the doubt after this.
constexpr Millis longest_admission{2500};
constexpr Seconds longest_confirmation{2};

// Whether each old claim lies within a new one of its own, so that nothing is given back.
bool are_within(std::span<const LimitUse> old_claims, std::vector<LimitUse> claims) {
  for (const LimitUse& old : old_claims) {
    const auto cover = std::ranges::find_if(claims, [&](const LimitUse& claim) {
      return claim.calendar == old.calendar && claim.amount >= old.amount &&
             claim.interval.start <= old.interval.start && claim.interval.end >= old.interval.end;
    });
    if (cover == claims.end()) return false;
    claims.erase(cover);
  }
  return true;
}

}  // namespace

Instant Scheduler::refile(Tracked& job) {
  Instant due = job.is_waiting() && !job.plan && !job.vetting ? enforce_times(job) : Instant{never};
  if (job.is_waiting()) {
    if (job.needs.empty()) reconsider(job);
    due = std::min(due, job.plan ? file_booked(job) : file_unbooked(job));
  }
  if (!job.is_waiting()) set_aside(job);
  due = std::min(due, note_move(job));
  recharge(job);
  planner_.note_gatherer(job);
  evictions_.update(job);
  world_.jobs.update(job);
  return due;
}

void Scheduler::reconsider(Tracked& job) {
  planner_.call_off(job);
  job.needs = needs_of(*job.spec, world_.federation);
  job.signature = signature_of(job);
  line_.rerank(job);
  line_.look_again(job);
  world_.journal.touch(job);
  rank_banks_soon();
}

// A site may turn out to have given the new place away. Until it has confirmed it, or for a moment at most,
// jobs behind this one wait, so that it can have its old place back.
Instant Scheduler::note_move(Tracked& job) {
  const auto has_scheduler = [&](const Leg& leg) {
    return world_.federation.at(leg.cluster).inventory.lead > Seconds{0};
  };
  const Instant until = job.moved_at + longest_confirmation;
  if (job.moving_from && job.is_waiting() && world_.now() < until &&
      std::ranges::any_of(job.plan->legs, has_scheduler)) {
    moving_[job.id] = &job;
    return until;
  }
  moving_.erase(job.id);
  return never;
}

void Scheduler::recharge(Tracked& job) {
  auto claims = job.is_live() ? world_.claims_of(job, *job.plan) : std::vector<LimitUse>{};
  if (claims == job.claims) return;
  if (!are_within(job.claims, claims)) line_.note_refund();
  refund(job.claims);
  charge(job.claims = std::move(claims));
}

void Scheduler::set_aside(Tracked& job) {
  planner_.call_off(job);
  line_.file(job, Place::none);
  line_.dismiss(job);
  line_.look_again_at(job, never);
  job.eligible_since.reset();
  job.needs = {};
  if (!is_final(job.state)) return;

  rank_banks_soon();
  auto dependent = dependents_.lower_bound({job.id, JobId{}});
  for (; dependent != dependents_.end() && dependent->first == job.id;
       dependent = dependents_.erase(dependent)) {
    if (const Tracked* waiter = world_.jobs.find(dependent->second)) world_.journal.touch(*waiter);
  }
}

Instant Scheduler::file_booked(Tracked& job) {
  const Plan& plan = *job.plan;
  const bool settled = plan.gathering || job.spec->start || job.state == JobState::starting;
  line_.file(job, settled          ? Place::none
                  : plan.kept_from ? Place::kept
                  : plan.firm      ? Place::none
                                   : Place::reserved);
  if (!job.eligible_since) job.eligible_since = world_.now();
  if (job.place != Place::none || plan.trouble || plan.gathering) line_.summon(job);

  Instant due = never;
  for (const Instant time : {job.retry_at, evictions_.due(job)}) {
    if (time > world_.now()) due = std::min(due, time);
  }
  return due;
}

Instant Scheduler::file_unbooked(Tracked& job) {
  const Instant now = world_.now();
  if (job.vetting) return never;
  if (job.provisional && now >= job.submitted + longest_admission) world_.accept(job);
  Instant due = job.provisional ? job.submitted + longest_admission : Instant{never};

  // Its plan may have gone while a trial was trying to move it, or to top it up.
  if (job.trial && job.trial->replaces_plan) planner_.call_off(job);
  const auto& not_before = job.spec->not_before;
  const Instant opens = not_before ? now + (*not_before - latest_soonest(world_, job)) : Instant{};
  if (opens > now) due = std::min(due, std::max<Instant>(this_second(opens), now + Millis{100}));

  auto closed = gate(job);
  if (!closed && is_fcfs() && opens > now) closed = reason_from({Hindrance::Kind::not_before}, job);
  if (!job.is_waiting()) return never;
  if (closed || now < job.retry_at) {
    planner_.call_off(job);
    line_.file(job, Place::none);
    if (!closed) return std::min(due, job.retry_at);
    world_.accept(job);
    job.reason = *std::move(closed);
    job.eligible_since.reset();
    return due;
  }

  if (!job.eligible_since) job.eligible_since = now;
  if (job.place == Place::none || job.place == Place::reserved || job.place == Place::kept) {
    line_.file(job, Place::backlog);
    line_.look_again(job);
  }
  if (opens <= now && std::exchange(job.awaits_not_before, false)) line_.look_again(job);
  job.awaits_not_before = opens > now;
  line_.summon(job);
  return evictions_.due(job) > now ? std::min(due, evictions_.due(job)) : due;
}

std::optional<Reason> Scheduler::gate(Tracked& job) {
  if (auto waiting = await_dependencies(job)) return waiting;
  if (job.priority == held_priority)
    return Reason{ReasonCode::held, "it is held; `tutti priority` above 0 lets it go"};
  if (auto breach = find_rule_violation(*job.spec, job.user, world_.policy()))
    return reason_from({*std::move(breach)});
  return std::nullopt;
}

// A dependency that is met is struck out, so that it does not matter when its job is forgotten.
std::optional<Reason> Scheduler::await_dependencies(Tracked& job) {
  if (job.spec->dependencies.empty()) return std::nullopt;
  std::vector<Dependency> unmet;
  std::vector<Blocker> blockers;
  for (const Dependency& dependency : job.spec->dependencies) {
    const Tracked* other = world_.jobs.find(dependency.job);
    if (other != nullptr && !is_final(other->state)) {
      unmet.push_back(dependency);
      dependents_.emplace(dependency.job, job.id);
      blockers.push_back({.code = ReasonCode::dependency,
                          .detail = fmt::format("it waits for job {} to end", dependency.job)});
    } else if (dependency.kind == Dependency::Kind::afterok &&
               (other == nullptr || other->state != JobState::completed)) {
      world_.accept(job);
      world_.lifecycle.finish(job, JobState::failed,
                              {ReasonCode::dependency,
                               fmt::format("job {}, on which it depends, did not complete", dependency.job)});
      return job.reason;
    }
  }
  if (unmet.size() < job.spec->dependencies.size()) {
    JobSpec spec = *job.spec;
    spec.dependencies = std::move(unmet);
    job.spec = std::make_shared<const JobSpec>(std::move(spec));
    world_.journal.save(job);
  }
  return blockers.empty() ? std::nullopt : std::optional{reason_from(std::move(blockers))};
}

Instant Scheduler::enforce_times(Tracked& job) {
  const JobSpec& spec = *job.spec;
  if (!spec.start && !spec.deadline) return never;
  const Instant too_late =
      spec.start ? *spec.start + fixed_start_leeway : *spec.deadline - *spec.duration + Millis{1};
  if (world_.now() < too_late) return too_late;
  const std::string code = spec.start ? "start" : "deadline";
  auto text = fmt::format("its {} can no longer be met{}{}", code, job.reason.text.empty() ? "" : ": ",
                          job.reason.text);
  if (job.provisional) {
    world_.turn_away(job, std::move(text));
  } else {
    world_.lifecycle.finish(
        job, JobState::failed,
        {spec.start ? ReasonCode::start_missed : ReasonCode::deadline_missed, std::move(text)});
  }
  return never;
}

void Scheduler::note_room(Cluster& cluster, peer::FreeResources room) {
  cluster.vacancy = std::move(room.vacancy);
  if (room.freed) line_.note_gain(&cluster);
  if (room.new_capacity) line_.unpark(&cluster);
}

void Scheduler::note_change(Cluster& cluster) {
  if (cluster.up) note_room(cluster, {cluster.vacancy, true, true});
  for (const auto& [id, job] : world_.jobs.unfinished()) {
    if (job->plan && job->plan->leg_on(cluster.name) != nullptr) world_.journal.touch(*job);
  }
}

}  // namespace tutti::broker
