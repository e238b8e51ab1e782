// Plans that are given up: why, what they are charged, and when the job is planned again or fails instead.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/jobs/invariants.hpp"
#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

// A cause that lifts by itself, such as a site's limit on running jobs, gets this many times `max-misses`.
constexpr std::int64_t misses_factor_for_transient_causes = 20;

Millis exponential_backoff(Millis first, std::int64_t doublings, Millis most) {
  return std::min<Millis>(first * (1 << std::min<std::int64_t>(doublings, 12)), most);
}

std::string lateness_of(const PlannedPart& part, const Cluster& cluster) {
  if (!cluster.is_reachable())
    return fmt::format("part {} was not ready on cluster {} in time: its agent did not answer", part.name,
                       part.cluster);
  const auto& reason = part.status.waits_for;
  if (part.status.awaits_cleanup) {
    return fmt::format("part {} was not ready on cluster {} in time: an earlier job's processes had not gone",
                       part.name, part.cluster);
  }
  return fmt::format("part {} was not ready on cluster {} in time{}", part.name, part.cluster,
                     reason ? ": the site's reason is " + reason->code : "");
}

}  // namespace

// Whether the broker came back too late to take a job through a barrier at this time.
bool Lifecycle::was_away_at(Time start) const {
  const Timing& timing = settings_.timing;
  const Instant resumed = federation_.resumed_at();
  return resumed + 2 * timing.heartbeat > start && now() < resumed + timing.down_after;
}

void Lifecycle::miss_barrier(Job& job, Seconds stage) {
  // A broker that has been away does not know yet whether a dependency was met.
  if (job.unmet_dependencies > 0 && !was_away_at(job.plan_->start))
    return finish(job, JobState::failed, {ReasonCode::dependency, "its dependency was not met by its start"});
  const Plan& plan = *job.plan_;
  const bool gathering = job.phase() == Phase::gathering;
  Reason reason{ReasonCode::missed_barrier, plan.must_move.value_or("")};
  const PlannedPart* kept_waiting_by_site = nullptr;
  for (const PlannedPart& part : plan.parts) {
    if ((part.offset != stage && !gathering) || is_ready(part)) continue;
    reason.blockers.push_back(
        {part.name, part.cluster, reason.code, lateness_of(part, federation_.at(part.cluster))});
    if (reason.text.empty()) reason.text = reason.blockers.back().detail;
    // A local cluster has no scheduler to blame, and a silent agent says nothing of its site.
    const bool is_in_a_site_queue = part.status.waits_for || !part.status.native_id.empty();
    if (kept_waiting_by_site == nullptr && is_in_a_site_queue && is_responsive(part.cluster))
      kept_waiting_by_site = &part;
  }
  if (const PartTransfer* late = transfer_under_way(job, peer::TransferStep::stage_in))
    reason = {ReasonCode::staging, "its inputs were not in place in time: " + late->text()};
  if (reason.text.empty())
    reason.text = fmt::format("clusters {} were not all ready in time", plan.cluster_names());

  if (!gathering && !plan.must_move && kept_waiting_by_site == nullptr && was_away_at(plan.start + stage))
    reason = {ReasonCode::missed_barrier, "the broker was not running when the job was due to start"};

  if (job.has_begun()) return stop(job, {JobState::failed, std::move(reason), true});
  if (job.spec->start) return finish(job, JobState::failed, std::move(reason));
  // A site promises a placeholder no time, so a late placeholder does not count against the job.
  if (gathering || plan.must_move || kept_waiting_by_site == nullptr)
    return requeue_with_backoff(job, std::move(reason));
  count_miss(job, std::move(reason), kept_waiting_by_site->cluster,
             kept_waiting_by_site->status.waits_for.value_or(SiteReason{"not ready"}));
}

// The site did not start the job, and may do the same again.
// After too many misses for one cause the job fails.
void Lifecycle::count_miss(Job& job, Reason reason, const std::string& cluster, const SiteReason& cause) {
  const std::int64_t misses = ++job.misses[fmt::format("{} {}", cluster, cause.code)];
  if (misses >= settings_.policy.max_misses * (cause.transient ? misses_factor_for_transient_causes : 1)) {
    return finish(
        job, JobState::failed,
        {ReasonCode::site_refused, fmt::format("{}; it was given up after {} {} with this result",
                                               reason.text, misses, misses == 1 ? "try" : "tries")});
  }
  const bool is_first = misses == 1 && !cause.transient;
  give_up_booking(
      job, cluster, std::move(reason),
      is_first ? Millis{0} : exponential_backoff(Seconds{5}, misses - 1, std::chrono::minutes{15}));
}

// Placeholders that were given up have kept a site's nodes idle, and should not do so again at once.
Millis Lifecycle::placeholder_backoff(int earlier_tries) {
  return exponential_backoff(Seconds{5}, earlier_tries, std::chrono::minutes{10});
}

void Lifecycle::requeue_with_backoff(Job& job, Reason reason) {
  job.backoff_until = now() + (job.phase() == Phase::gathering
                                   ? placeholder_backoff(job.failed_starts_)
                                   : exponential_backoff(Millis{50}, job.failed_starts_, Seconds{30}));
  // A job whose move has failed is planned again at once, while the place that it left is still free.
  if (job.moving_from_) job.backoff_until = {};
  ++job.failed_starts_;
  requeue(job, std::move(reason));
}

void Lifecycle::requeue(Job& job, Reason reason) {
  release(job);
  job.plan_.reset();
  job.moving_from_.reset();
  job.reason = std::move(reason);
  transition(job, Phase::queued, JobState::pending);
  journal_.record(job, "to be planned again: " + job.reason.text);
}

// Tells every cluster of the job's plan to give its resources back.
void Lifecycle::release(Job& job) {
  check_may_leave_clusters(job);
  if (!job.plan_->go_stage) {
    for (PlannedPart& part : job.plan_->parts) {
      charge_idle_time(job, part);
      end_idling(job, part);
    }
  }
  for (const ClusterBooking& booking : job.plan_->bookings)
    federation_.send(booking.cluster, peer::Release{job.key_of(booking), settings_.policy.grace});
}

// Charges a part that never ran for the time that it held its nodes, as its site does.
void Lifecycle::charge_idle_time(const Job& job, PlannedPart& part) {
  const auto allocated = std::exchange(part.status.allocated, std::nullopt);
  const Time end = next_second(part.status.finished.value_or(now()));
  if (allocated && *allocated < end)
    usage_.add({job.spec->bank, job.user, part.cluster, part.charge, {*allocated, end}});
}

}  // namespace tutti::broker
