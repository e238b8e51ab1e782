#include "broker/scheduler/placeholders.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "broker/scheduler/eligibility.hpp"

namespace tutti::broker {
namespace {

Reason reason_not_to_submit_yet(const JobEntry& job, const Plan& draft) {
  if (const Reason& found = job.planning->explanation.reason; !found.blockers.empty()) return found;
  if (job.spec->not_before >= draft.start) return reason_from({not_before_blocker(*job.spec)});
  return {ReasonCode::resources,
          fmt::format("its placeholders would idle too long: the rest of it can start only at {}",
                      to_text(draft.start))};
}

}  // namespace

bool waits_only_for_boot(const Federation& federation, const Plan& draft, Instant now) {
  constexpr Seconds rounding{2};
  return std::ranges::any_of(draft.bookings, [&](const ClusterBooking& booking) {
    const Cluster& cluster = federation.at(booking.cluster);
    return cluster.inventory.boot > Seconds{0} &&
           draft.start <= cluster.earliest_start(now) + cluster.inventory.boot + rounding;
  });
}

bool has_gathered(const Job& job) {
  return std::ranges::all_of(job.plan()->parts, [&](const PlannedPart& part) {
    const ClusterBooking& booking = *job.plan()->booking_on(part.cluster);
    return !booking.placeholder || (booking.secured && part.status.phase == peer::PartPhase::ready);
  });
}

// A running placeholder keeps a site's nodes idle, so placeholders are submitted only when the rest of the
// job could join them well within the sites' idle limit.
void PlaceholderPlanner::submit(JobEntry& job, Plan draft, const Placement& placement) {
  if (job.is_booked() && !job.plan()->must_move) return attempts_.end(job);

  const Instant now = clock_.now();
  Seconds idle_limit = forever;
  Time placeholders_start = placement.placeholders_start;
  for (const ClusterBooking& booking : draft.bookings) {
    if (!booking.placeholder) continue;
    if (const auto other = gathering_on_.find(booking.cluster);
        other != gathering_on_.end() && other->second != job.id) {
      const auto text =
          fmt::format("job {} is gathering its placeholders on cluster {}", other->second, booking.cluster);
      job.planning->explanation.in_the_way = {other->second};
      return attempts_.leave_pending(
          job, reason_from({{"", booking.cluster, ReasonCode::placeholders, text}}), QueueList::blocked);
    }
    const Cluster& cluster = federation_.at(booking.cluster);
    idle_limit = std::min(idle_limit, cluster.inventory.idle_limit);
    // A site knows nothing of the job's not-before, and would start the placeholder as soon as it can.
    if (placeholders_start <= job.spec->not_before) placeholders_start = cluster.earliest_start(now);
  }

  // Waiting brings the end of a boot no closer, so a boot may use up more of the idle limit.
  const Seconds may_idle = waits_only_for_boot(federation_, draft, now) ? idle_limit * 3 / 4 : idle_limit / 2;
  if (const Seconds too_early = draft.start - placeholders_start - may_idle; too_early > Seconds{0}) {
    return attempts_.leave_pending(job, reason_not_to_submit_yet(job, draft), QueueList::blocked,
                                   now + std::min(too_early, longest_wait_while_blocked));
  }

  if (job.is_booked()) lifecycle_.requeue(job, {ReasonCode::placeholders, *job.plan()->must_move});
  draft.attempt = job.last_attempt = successor(job.last_attempt);
  job.planning->draft = std::move(draft);
  committer_.commit(job);
  update(job);
}

void PlaceholderPlanner::join(JobEntry& job) {
  const Instant now = clock_.now();
  Plan draft = *job.plan();
  draft.kind = Plan::Kind::firm;
  draft.start = std::max(next_second(now), job.spec->not_before.value_or(Time{}));
  for (const ClusterBooking& booking : draft.bookings) {
    if (booking.placeholder) continue;
    const Cluster& cluster = federation_.at(booking.cluster);
    // A refused hold may mean that the nodes are powered down, so every second try allows for their boot.
    const Seconds boot = job.refused_holds % 2 == 1 ? cluster.inventory.boot : Seconds{0};
    draft.start = std::max(draft.start, cluster.earliest_start(now) + boot);
  }

  if (draft.start >= lifecycle_.barrier_deadline(job) || draft.end() > job.spec->deadline.value_or(never))
    return attempts_.retry(job);
  committer_.hold(job, std::move(draft));
}

void PlaceholderPlanner::update(const JobEntry& job) {
  if (job.is_pending() && job.is_booked() && job.plan()->has_placeholders()) {
    for (const ClusterBooking& booking : job.plan()->bookings) {
      if (booking.placeholder) gathering_on_[booking.cluster] = job.id;
    }
  } else if (std::erase_if(gathering_on_, [&](const auto& entry) { return entry.second == job.id; }) > 0) {
    queue_.resources_freed_everywhere();
  }
}

}  // namespace tutti::broker
