// A gathering job's placeholders: sending those of one cluster, and withdrawing them while the others keep
// their places in their sites' queues. The scheduler decides when; see scheduler/placeholder_timing.hpp.
#include <fmt/core.h>

#include <algorithm>

#include "broker/jobs/idling.hpp"
#include "broker/jobs/lifecycle.hpp"
#include "broker/jobs/stored_description.hpp"

namespace tutti::broker {

void Lifecycle::send_placeholders(Job& job, const std::string& cluster, Time expected_start) {
  ClusterBooking& booking = *job.plan_->booking_on(cluster);
  booking.placeholders.withheld = false;
  booking.placeholders.sent_at = now();
  booking.placeholders.expected_start = expected_start;
  send_commit(job, *descriptions_.with_launches(job), booking);
  journal_.save(job);
}

void Lifecycle::set_estimated_start(Job& job, Time start) { job.plan_->start = start; }

bool Lifecycle::has_places_to_keep(const Job& job, const std::string& cluster) const {
  const auto is_kept = [&](const ClusterBooking& other) {
    return other.cluster != cluster && other.has_placeholders_sent();
  };
  return settings_.times_placeholders && job.phase() == Phase::gathering && !has_gathered(job) &&
         std::ranges::any_of(job.plan_->bookings, is_kept);
}

void Lifecycle::give_up_booking(Job& job, const std::string& cluster, Reason reason, Millis least_backoff) {
  if (!has_places_to_keep(job, cluster)) {
    requeue_with_backoff(job, std::move(reason));
    job.backoff_until =
        std::max(job.backoff_until, least_backoff > Millis{0} ? now() + least_backoff : Instant{});
    return;
  }
  ClusterBooking& booking = *job.plan_->booking_on(cluster);
  federation_.send(cluster, peer::Release{job.key_of(booking), settings_.policy.grace});
  for (PlannedPart& part : job.plan_->parts) {
    if (part.cluster != cluster) continue;
    charge_idle_time(job, part);
    end_idling(job, part);
    part.status = {};
  }
  PlaceholderRecord& record = booking.placeholders;
  booking.secured = false;
  record.withheld = true;
  record.attempt = job.last_attempt = successor(job.last_attempt);
  record.backoff_until = now() + std::max(least_backoff, placeholder_backoff(record.withdrawals++));
  journal_.record(
      job, fmt::format("withdrawn from cluster {}, keeping its other places: {}", cluster, reason.text));
}

void Lifecycle::note_idling(Job& job, ClusterBooking& booking, const peer::BookingStatus& status) {
  PlaceholderRecord& record = booking.placeholders;
  record.idle_limit =
      std::clamp(status.idle_limit.value_or(federation_.at(booking.cluster).inventory.idle_limit), Seconds{0},
                 longest_span);
  for (PlannedPart& part : job.plan_->parts) {
    if (part.cluster != booking.cluster || part.idle_since) continue;
    const bool is_ready = part.status.phase == peer::PartPhase::ready;
    // It may have idled while the broker or its agent was away.
    if (const Millis unseen = now() - part.status.allocated.value_or(never);
        (is_ready || part.ended()) && unseen > placeholder_lead)
      job.idled[part.name] += std::min<Millis>(unseen, record.idle_limit + peer::idle_limit_slack);
    if (!is_ready) continue;
    part.idle_since = now();
    if (record.expected_start != Time{})
      record.delay = std::max(this_second(now()) - record.expected_start, Seconds{0});
    journal_.save(job);
  }
}

void Lifecycle::end_idling(Job& job, PlannedPart& part) {
  if (!part.idle_since) return;
  job.idled[part.name] = time_idled(job, part, now());
  part.idle_since.reset();
}

// Once a placeholder idles at the barrier, the rest of the job has a bounded time to join it.
Instant Lifecycle::await_placeholders(Job& job) {
  Instant due = never;
  for (const ClusterBooking& booking : job.plan_->bookings) {
    const Instant deadline = idle_deadline(job, booking, federation_, now());
    due = std::min(due, deadline);
    if (now() < deadline) continue;
    if (!has_places_to_keep(job, booking.cluster)) {
      miss_barrier(job, Seconds{0});
      return never;
    }
    const auto idled = std::chrono::round<Seconds>(now() - *idle_since(*job.plan_, booking));
    give_up_booking(
        job, booking.cluster,
        {ReasonCode::missed_barrier, fmt::format("the others did not join it in {}", to_text(idled))});
    return job.is_booked() ? await_placeholders(job) : Instant{never};
  }
  return due;
}

}  // namespace tutti::broker
