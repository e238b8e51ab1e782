#include "broker/scheduler/eligibility.hpp"

#include <fmt/core.h>

#include "broker/placement/rules.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

std::optional<Reason> Eligibility::check(Job& job) {
  if (auto waiting = check_dependencies(job)) return waiting;
  if (job.priority == held_priority)
    return Reason{ReasonCode::held, "it is held; `tutti priority` above 0 lets it go"};
  if (auto violation = find_rule_violation(*job.spec, job.user, policy_))
    return reason_from({*std::move(violation)});
  return std::nullopt;
}

std::optional<Reason> Eligibility::check_dependencies(Job& job) {
  if (job.spec->dependencies.empty()) return std::nullopt;
  std::vector<Dependency> unmet;
  std::vector<Blocker> blockers;
  for (const Dependency& dependency : job.spec->dependencies) {
    const Job* other = jobs_.find(dependency.job);
    if (other != nullptr && !other->is_over()) {
      unmet.push_back(dependency);
      dependents_.emplace(dependency.job, job.id);
      blockers.push_back({.code = ReasonCode::dependency,
                          .detail = fmt::format("it waits for job {} to end", dependency.job)});
    } else if (dependency.kind == Dependency::Kind::afterok &&
               (other == nullptr || other->state() != JobState::completed)) {
      lifecycle_.accept(job);
      lifecycle_.finish(job, JobState::failed,
                        {ReasonCode::dependency,
                         fmt::format("job {}, on which it depends, did not complete", dependency.job)});
      return job.reason;
    }
  }

  // A dependency that is met is removed, so that it does not matter when the other job is forgotten.
  if (unmet.size() < job.spec->dependencies.size()) {
    JobSpec spec = *job.spec;
    spec.dependencies = std::move(unmet);
    job.spec = std::make_shared<const JobSpec>(std::move(spec));
    journal_.save(job);
  }
  return blockers.empty() ? std::nullopt : std::optional{reason_from(std::move(blockers))};
}

void Eligibility::job_ended(const Job& job) {
  auto pair = dependents_.lower_bound({job.id, JobId{}});
  for (; pair != dependents_.end() && pair->first == job.id; pair = dependents_.erase(pair)) {
    if (const Job* dependent = jobs_.find(pair->second)) journal_.mark_changed(*dependent);
  }
}

Instant Eligibility::enforce_times(Job& job) {
  const JobSpec& spec = *job.spec;
  if (!spec.start && !spec.deadline) return never;
  const Instant too_late =
      spec.start ? *spec.start + fixed_start_leeway : *spec.deadline - *spec.duration + Millis{1};
  if (clock_.now() < too_late) return too_late;

  const ReasonCode code = spec.start ? ReasonCode::start_missed : ReasonCode::deadline_missed;
  auto text = fmt::format("its {} can no longer be met{}{}", spec.start ? "start" : "deadline",
                          job.reason.text.empty() ? "" : ": ", job.reason.text);
  if (job.is_accepted()) {
    lifecycle_.finish(job, JobState::failed, {code, std::move(text)});
  } else {
    lifecycle_.reject(job, std::move(text));
  }
  return never;
}

}  // namespace tutti::broker
