#include "broker/scheduler/eligibility.hpp"

#include <fmt/core.h>
#include "broker/placement/rules.hpp"
#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

std::optional<Blocker> Eligibility::check(const JobEntry& job) const {
  if (auto blocker = check_but_for_throttle(job); blocker || !job.is_throttled) return blocker;
  return Blocker{.code = ReasonCode::array_limit,
                 .detail = fmt::format("its array runs at most {} member{} at once", job.array->throttle,
                                       job.array->throttle == 1 ? "" : "s")};
}

std::optional<Blocker> Eligibility::check_but_for_throttle(const JobEntry& job) const {
  const JobSpec& spec = *job.spec;
  if (job.unmet_dependencies > 0 && !spec.start)
    return Blocker{.code = ReasonCode::dependency, .detail = "it waits for other jobs to end"};
  if (job.priority == held_priority)
    return Blocker{.code = ReasonCode::held, .detail = "it is held; `tutti priority` above 0 lets it go"};
  if (auto violation = find_rule_violation(spec, job.user, policy_, clock_.now())) return violation;
  // Under fcfs a job that waits for its not-before would block every job behind it.
  if (policy_.queue_policy == QueuePolicy::fcfs && opens_at(job) > clock_.now())
    return not_before_blocker(spec);
  return std::nullopt;
}

Instant Eligibility::opens_at(const JobEntry& job) const {
  const Instant now = clock_.now();
  const auto& not_before = job.spec->not_before;
  return not_before ? now + (*not_before - immediate_start(federation_, job, job.needs, now)) : Instant{};
}

std::optional<Blocker> Eligibility::check_node_hours(const Job& job, const JobSpec& spec,
                                                     const Plan& plan) const {
  if (!spec.start || !queue_rules(policy_, spec.queue).fixed_starts.node_hours_per_user) return std::nullopt;
  std::int64_t others = 0;
  for (const JobId id : jobs_.counts_of(job.user).fixed_starts) {
    const JobEntry& other = *jobs_.find(id);
    const bool is_holding = other.planning && other.planning->draft;
    if (id != job.id && (is_holding || other.is_booked()))
      others += (is_holding ? other.planning->draft : other.plan())->node_seconds();
  }
  return find_node_hours_violation(spec, plan.node_seconds(), others, policy_);
}

Blocker not_before_blocker(const JobSpec& spec) {
  return {.code = ReasonCode::not_before,
          .detail = "it may not start before " + to_text(*spec.not_before),
          .until = spec.not_before};
}

}  // namespace tutti::broker
