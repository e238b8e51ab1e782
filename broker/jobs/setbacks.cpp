// Plans that are given up before they begin: why, what they cost, and whether the job is planned again.
#include <fmt/core.h>

#include <algorithm>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

// A cause that lifts by itself, such as a limit on running jobs, gets this many times the tries.
constexpr std::int64_t patience_with_passing_causes = 20;

Millis doubled(Millis first, std::int64_t times, Millis most) {
  return std::min<Millis>(first * (1 << std::min<std::int64_t>(times, 12)), most);
}

std::string lateness_of(const Piece& piece) {
  const auto& reason = piece.status.waits_for;
  return fmt::format("part {} was not ready on cluster {} in time{}", piece.name, piece.cluster,
                     reason ? ": the site's reason is " + reason->code : "");
}

}  // namespace

void Lifecycle::miss_barrier(Job& job, Seconds stage) {
  const Plan& plan = *job.plan;
  Reason reason{ReasonCode::missed_barrier, plan.trouble.value_or("")};
  const Piece* late_at_site = nullptr;
  for (const Piece& piece : plan.pieces) {
    if ((piece.offset != stage && !plan.gathering) || is_ready(piece)) continue;
    reason.blockers.push_back({piece.name, piece.cluster, reason.code, lateness_of(piece)});
    if (reason.text.empty()) reason.text = reason.blockers.back().detail;
    const bool has_a_job = piece.status.waits_for || !piece.status.native_id.empty();
    if (late_at_site == nullptr && has_a_job && is_heard(piece.cluster)) late_at_site = &piece;
  }
  if (reason.text.empty())
    reason.text = fmt::format("clusters {} were not all ready in time", plan.cluster_names());
  if (plan.cued) return stop(job, {JobState::failed, std::move(reason), true});
  if (job.spec->start) return finish(job, JobState::failed, std::move(reason));

  // A placeholder was promised no time, a silent agent says nothing of its site, and a local cluster has
  // none.
  if (plan.gathering || plan.trouble || late_at_site == nullptr) return set_back(job, std::move(reason));
  count_miss(job, std::move(reason), late_at_site->cluster,
             late_at_site->status.waits_for.value_or(PendingReason{"not ready"}));
}

void Lifecycle::count_miss(Job& job, Reason reason, const std::string& cluster, const PendingReason& cause) {
  const std::int64_t misses = ++job.misses[fmt::format("{} {}", cluster, cause.code)];
  if (misses >= settings_.policy.max_misses * (cause.transient ? patience_with_passing_causes : 1)) {
    return finish(
        job, JobState::failed,
        {ReasonCode::site_refused, fmt::format("{}; it was given up after {} {} with this result",
                                               reason.text, misses, misses == 1 ? "try" : "tries")});
  }
  set_back(job, std::move(reason));
  if (misses == 1 && !cause.transient) return;
  job.retry_at = std::max(job.retry_at, now() + doubled(Seconds{5}, misses - 1, std::chrono::minutes{15}));
}

void Lifecycle::set_back(Job& job, Reason reason) {
  // Placeholders that timed out have kept a site's nodes idle, and should not do so again at once.
  job.retry_at = now() + (job.plan->gathering ? doubled(Seconds{5}, job.setbacks, std::chrono::minutes{10})
                                              : doubled(Millis{50}, job.setbacks, Seconds{30}));
  // One that gave up a place for this one goes at once, while that is still free.
  if (job.moving_from) job.retry_at = {};
  ++job.setbacks;
  withdraw(job, std::move(reason));
}

void Lifecycle::withdraw(Job& job, Reason reason) {
  release(job);
  job.plan.reset();
  job.moving_from.reset();
  job.first_placeholder_ready.reset();
  job.reason = std::move(reason);
  journal_.record(job, JobState::pending, "to be planned again: " + job.reason.text);
}

void Lifecycle::release(Job& job) {
  if (!job.has_begun()) {
    for (Piece& piece : job.plan->pieces) charge_wait(job, piece);
  }
  for (const Leg& leg : job.plan->legs)
    federation_.send(leg.cluster, peer::Release{job.booking(), settings_.policy.grace});
}

}  // namespace tutti::broker
