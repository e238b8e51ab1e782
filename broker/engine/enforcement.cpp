// Brings what is booked and running into line with a policy that has just come into force.
#include <algorithm>

#include "broker/engine/scheduler.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

// Only what is still to come can be over a limit, and a running job is not evicted for a link's sake.
std::vector<LimitUse> from_now(std::vector<LimitUse> claims, Time now) {
  std::erase_if(claims, [&](const LimitUse& claim) {
    return claim.interval.end <= now || claim.calendar->code == ReasonCode::link;
  });
  for (LimitUse& claim : claims) claim.interval.start = std::max(claim.interval.start, now);
  return claims;
}

std::optional<Reason> objection_to(const World& world, const Tracked& job) {
  const Plan& plan = *job.plan;
  const QueueRules& queue = queue_rules(world.policy(), job.spec->queue);
  auto breach = find_rule_violation(*job.spec, job.user, world.policy());
  if (!breach) breach = find_size_violation(plan.charge(), queue.min_size, queue.max_size, job.spec->queue);
  if (breach) return reason_from({*std::move(breach)});

  const bool rerouted = std::ranges::any_of(plan.routes, [&](const Route& route) {
    return std::ranges::any_of(route.hops,
                               [&](const auto& hop) { return world.quotas->network().hop(hop) == nullptr; });
  });
  if (rerouted || plan.properties != queue.properties ||
      plan.duration > queue.max_duration.value_or(forever)) {
    return Reason{ReasonCode::policy, "the policy has changed since it was booked"};
  }
  if (const LimitFit fit = check_fit(world.claims_of(job, plan)); !fit)
    return Reason{fit.exceeded->code, "it no longer fits " + fit.exceeded->name};
  return std::nullopt;
}

}  // namespace

void Scheduler::apply_policy() {
  for (const auto& [id, job] : world_.jobs.unfinished()) {
    planner_.call_off(*job);
    job->claims.clear();
    if ((job->spec->bank.empty() && !world_.policy().banks.empty()) ||
        (job->spec->queue.empty() && !world_.policy().queues.empty())) {
      JobSpec spec = *job->spec;
      apply_defaults(spec, job->user, world_.policy());
      job->spec = std::make_shared<const JobSpec>(std::move(spec));
      world_.journal.save(*job);
    }
  }
  world_.quotas = std::make_shared<Quotas>(world_.policy());
  world_.usage.set_half_life(world_.policy().usage_half_life, next_second(world_.now()));
  for (const auto& [id, job] : world_.jobs.unfinished()) {
    if (job->is_waiting()) reconsider(*job);
  }
  standings_due_ = {};
  rank_banks();
  if (world_.policy().preemption && !world_.lineage.recovering) evict_down_to_limits();
  withdraw_beyond_limits();
  line_.unpark(nullptr);
  line_.note_gain(nullptr);
}

// Keeps those that cannot be evicted, then the dearest of the rest for as long as they fit.
void Scheduler::evict_down_to_limits() {
  std::vector<Tracked*> running;
  for (const auto& [id, job] : world_.jobs.active()) {
    if (job->is_live() && job->has_begun() && !job->plan->stopping) running.push_back(job);
  }
  std::ranges::stable_sort(running, std::greater{}, [&](const Tracked* job) {
    return std::pair{!job->spec->preemptible, evictions_.cost_of(*job)};
  });
  std::vector<LimitUse> kept;
  for (Tracked* job : running) {
    const auto claims = from_now(world_.claims_of(*job, *job->plan), next_second(world_.now()));
    if (const LimitFit fit = check_fit(claims); !fit && job->spec->preemptible) {
      evictions_.evict(*job, "preempted to meet " + fit.exceeded->name);
      continue;
    }
    charge(claims);
    kept.insert(kept.end(), claims.begin(), claims.end());
  }
  refund(kept);
}

void Scheduler::withdraw_beyond_limits() {
  std::vector<Tracked*> booked;
  for (const auto& [id, job] : world_.jobs.unfinished()) {
    if (job->is_live()) booked.push_back(job);
  }
  // A preemptor's claims overlap its victims', so it is weighed before they are.
  const auto weight = [](const Tracked* job) {
    const Plan& plan = *job->plan;
    const int tier = plan.cued && !plan.stopping     ? 0
                     : !plan.cued && plan.kept_from  ? 1
                     : plan.cued                     ? 2
                     : plan.firm || job->spec->start ? 3
                                                     : 4;
    return std::pair{tier, job->rank};
  };
  std::ranges::sort(booked, {}, weight);
  std::int64_t reservations = 0;
  for (Tracked* job : booked) {
    auto objection = job->has_begun() ? std::nullopt : objection_to(world_, *job);
    if (!objection && weight(job).first == 4 && !job->plan->gathering && ++reservations > line_.depth()) {
      objection = reason_beyond_depth();
    }
    if (objection && !world_.lineage.recovering) world_.lifecycle.withdraw(*job, *std::move(objection));
    recharge(*job);
    world_.journal.touch(*job);
  }
}

}  // namespace tutti::broker
