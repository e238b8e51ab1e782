#include "broker/jobs/lifecycle.hpp"

#include <algorithm>
#include <utility>

#include "broker/jobs/invariants.hpp"

namespace tutti::broker {
namespace {

// The offset of the first stage that still needs its go.
std::optional<Seconds> next_stage(const Plan& plan) {
  std::optional<Seconds> next;
  for (const PlannedPart& part : plan.parts) {
    if (!plan.has_go(part) && !part.ended()) next = std::min(next.value_or(forever), part.offset);
  }
  return next;
}

}  // namespace

void Lifecycle::transition(Job& job, Phase to, std::optional<JobState> shown) {
  job.status_.transition(to, shown.value_or(job.state()));
  check_consistent(job);
}

void Lifecycle::validate(Job& job) { transition(job, Phase::admitting); }

void Lifecycle::accept(Job& job) {
  if (job.is_accepted()) return;
  transition(job, Phase::queued);
  descriptions_.store_if_large(job);
  if (job.array) {
    static_cast<FeasibilityFindings&>(*job.array) = job;
    job.array->is_accepted = true;
    journal_.save(*job.array);
  }
  journal_.record(job, "submitted by " + job.user);
  std::exchange(job.answer_submitter, {})(std::nullopt);
}

// The engine erases the job once the scheduler has let go of it.
void Lifecycle::reject(Job& job, std::string why) {
  transition(job, Phase::rejected, JobState::failed);
  journal_.mark_changed(job);
  journal_.measure(Measurement::Kind::refusal);
  std::exchange(job.answer_submitter, {})(std::move(why));
}

void Lifecycle::observe(Job& job, const std::string& cluster, const peer::BookingStatus& status) {
  Plan& plan = *job.plan_;
  const auto booking = std::ranges::find(plan.bookings, cluster, &ClusterBooking::cluster);
  const auto parts = std::ranges::count(plan.parts, cluster, &PlannedPart::cluster);
  if (booking == plan.bookings.end() || (!status.parts.empty() && std::ssize(status.parts) != parts)) return;

  journal_.mark_changed(job);
  if (job.has_begun()) return observe_after_go(job, *booking, status);
  observe_before_go(job, *booking, status);
}

void Lifecycle::reconcile(Job& job, const std::string& cluster, const peer::BookingStatus* status) {
  const ClusterBooking& booking = *job.plan_->booking_on(cluster);
  if (!job.plan_->is_committed(booking)) return;
  // The agent never confirmed the commit, so the commit itself may have been lost.
  if (status == nullptr && !booking.secured && !job.has_begun())
    return send_commit(job, *descriptions_.with_launches(job), booking);

  observe(job, cluster, status != nullptr ? *status : peer::BookingStatus{job.key_of(booking)});
  if (!job.is_booked() || status == nullptr) return;
  if (booking.placeholder && job.phase() != Phase::gathering) send_go(job, booking);
  if (job.phase() == Phase::stopping) return send_stop(job, booking);
  if (job.has_begun() && !job.extending_to_) send_ends(job, booking, true);
}

// Each of these steps may end the job or requeue it, hence the repeated tests.
Instant Lifecycle::advance(Job& job) {
  if (!job.is_booked()) return never;
  Instant due = job.has_begun() ? watch_clusters(job) : await_commits(job);
  if (job.is_booked() && !job.has_begun()) due = std::min(due, await_inputs(job));
  if (job.phase() == Phase::gathering) return std::min(due, await_placeholders(job));

  while (job.is_booked()) {
    const auto stage = next_stage(*job.plan_);
    if (!stage) break;
    const Instant barrier = await_barrier(job, *stage);
    if (barrier <= now()) continue;
    due = std::min(due, barrier);
    break;
  }
  if (job.has_begun()) due = std::min(due, await_starts(job));
  if (job.is_booked() && std::ranges::all_of(job.plan_->parts, &PlannedPart::ended)) {
    if (const auto again = await_outputs(job)) return *again;
    finish_or_requeue(job);
  }
  return job.is_booked() ? due : Instant{never};
}

}  // namespace tutti::broker
