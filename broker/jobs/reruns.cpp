// Whether a job that has begun runs again: because it is requeued after a fault or a preemption, or because
// it restarts after its time limit or an exit code.
#include <fmt/core.h>

#include <algorithm>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {

bool Lifecycle::would_restart(const Job& job, const Outcome& outcome) {
  const auto& restarts = job.spec->restarts;
  return restarts && job.restarts < restarts->max && restarts->follow(outcome);
}

// After the warning signal, each part saves its state at its own pace. The first to leave must not have the
// others stopped.
bool Lifecycle::is_checkpointing(const Job& job) const {
  const auto& warning = job.spec->warning;
  return warning && now() + settings_.timing.max_clock_offset >= job.plan_->end() - warning->before;
}

bool Lifecycle::would_run_again(const Job& job, const Verdict& verdict) {
  return verdict.restarts || (verdict.may_requeue && job.spec->requeue);
}

// An attempt in which no command ran can always be repeated, if its time allows.
bool Lifecycle::may_requeue(const Job& job, const Verdict& verdict, bool ran) const {
  // A fault that comes back every time must not use up a cluster for ever.
  constexpr int most_runs = 20;
  const JobSpec& spec = *job.spec;
  const bool is_too_late = spec.start && (spec.late_start == Seconds{0} || now() >= job.latest_start());
  const bool has_runs_left = job.run - job.restarts < most_runs || verdict.state == JobState::preempted;
  return verdict.may_requeue && !is_too_late && (!ran || (spec.requeue && has_runs_left));
}

void Lifecycle::run_again(Job& job, Verdict verdict, bool ran) {
  if (ran) {
    clean_up_folders(job);
    if (job.spec->same_clusters) keep_to_last_clusters(job);
    ++job.run;
  }
  if (verdict.restarts)
    verdict.reason.text += fmt::format("; restart {} of {}", ++job.restarts, job.spec->restarts->max);
  requeue_with_backoff(job, std::move(verdict.reason));
}

void Lifecycle::keep_to_last_clusters(Job& job) {
  JobSpec spec = *job.spec;
  for (PartSpec& part : spec.parts) part.clusters.clear();
  for (const PlannedPart& part : job.plan_->parts) spec.parts[part.part].clusters.push_back(part.cluster);
  if (spec == *job.spec) return;
  descriptions_.store(job);
  job.spec = std::make_shared<const JobSpec>(std::move(spec));
}

}  // namespace tutti::broker
