// A part that has its go may never start, as when its node hangs just then. Its peers must neither run on
// without it, nor take the blame. The part's agent reports this too; the broker does not rely on that.
#include <fmt/format.h>

#include <algorithm>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

bool is_launching(const Plan& plan, const PlannedPart& part) {
  return plan.has_go(part) && !part.ended() && !part.status.began;
}

Verdict verdict_on_absent(const PlannedPart& part, const std::string& more) {
  return {JobState::failed,
          {ReasonCode::missed_barrier, fmt::format("part {} on cluster {} was told to start, and did not{}",
                                                   part.name, part.cluster, more)},
          true};
}

}  // namespace

// From this time on, the part must not begin. Its peers may be running meanwhile, so `late-start` counts only
// for as long as a silent cluster is waited for anyway.
Time Lifecycle::start_deadline(const Job& job, const PlannedPart& part) const {
  const Timing& timing = settings_.timing;
  const auto [start, end] = job.plan_->interval_of(part);
  const Time go = next_second(part.go_at);
  const Time late = job.spec->start ? std::min(job.latest_start(), go + timing.lost_after) : go;
  return std::min(end, std::max({start + timing.barrier_slack, go, late}) + go_allowance);
}

// Stops the job if a part has not started by its deadline, and returns when to look again. A silent cluster
// says nothing either way, and an agent that has just rejoined may have yet to find its running parts.
Instant Lifecycle::await_starts(Job& job) {
  const Plan& plan = *job.plan_;
  const Timing& timing = settings_.timing;
  Instant due = never;
  for (const PlannedPart& part : plan.parts) {
    if (job.phase() == Phase::stopping || !is_launching(plan, part)) continue;
    const Cluster& cluster = federation_.at(part.cluster);
    if (!cluster.is_reachable()) continue;
    const Instant overdue =
        std::max<Instant>(start_deadline(job, part) + timing.patience, cluster.joined_at + timing.down_after);
    if (now() < overdue) {
      due = std::min(due, overdue);
    } else if (is_responsive(part.cluster)) {
      stop(job, verdict_on_absent(part, ""));
    } else {
      due = std::min(due, now() + timing.patience);
    }
  }
  return due;
}

// A part that fails or runs out of time while a peer has plainly not started is not the cause.
Verdict Lifecycle::blame_absent_peer(const Job& job, Verdict verdict) const {
  if (verdict.may_requeue) return verdict;
  const Plan& plan = *job.plan_;
  for (const PlannedPart& part : plan.parts) {
    if (!is_launching(plan, part) || !is_responsive(part.cluster)) continue;
    const Instant expected =
        std::max({part.go_at, Instant{plan.interval_of(part).start}, federation_.at(part.cluster).joined_at});
    if (now() >= expected + 2 * settings_.timing.patience)
      return verdict_on_absent(part, "; meanwhile " + verdict.reason.text);
  }
  return verdict;
}

}  // namespace tutti::broker
