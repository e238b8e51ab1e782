// What `tutti update` and `tutti recover` do to a job's plan.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {

void Lifecycle::change_times(Job& job, JobSpec spec, const std::string& by) {
  const auto asked_of_sites = [](const JobSpec& of) {
    return std::tie(of.duration, of.not_before, of.start);
  };
  const bool keeps_places =
      job.phase() == Phase::gathering && asked_of_sites(spec) == asked_of_sites(*job.spec);
  job.spec = std::make_shared<const JobSpec>(std::move(spec));
  job.backoff_until = {};
  journal_.record(job, "its times were changed by " + by);
  if (!job.is_booked() || keeps_places) return;

  // A placeholder cannot be moved: it is cancelled, and a new one is submitted.
  // And only a fixed start is booked while the job has a dependency.
  if (job.plan_->has_placeholders() || (job.unmet_dependencies > 0 && !job.spec->start))
    return requeue(job, {ReasonCode::queued, "its times were changed"});
  job.plan_->must_move = "its times were changed";
  job.plan_->start_is_outdated = true;
  // The job may have gained or lost a fixed start.
  if (job.phase() != Phase::at_barrier) transition(job, job.phase_before_barrier());
}

void Lifecycle::note_new_dependencies(Job& job, const std::string& by) {
  journal_.record(job, "its dependencies were changed by " + by);
  if (job.is_booked() && job.unmet_dependencies > 0 && !job.spec->start)
    requeue(job, {ReasonCode::dependency, "it has a new dependency"});
}

void Lifecycle::begin_extension(Job& job, Time end) {
  job.extending_to_ = end;
  journal_.mark_changed(job);
}

void Lifecycle::complete_extension(Job& job, JobSpec spec, const std::string& by) {
  Plan& plan = *job.plan_;
  const Time end = *std::exchange(job.extending_to_, std::nullopt);
  for (PlannedPart& part : plan.parts) {
    if (job.runs_to_the_end(part)) part.length += end - plan.end();
  }
  plan.duration = end - plan.start;
  job.spec = std::make_shared<const JobSpec>(std::move(spec));
  journal_.record(job, fmt::format("extended to {} by {}", to_text(end), by));
  for (const ClusterBooking& booking : plan.bookings) send_ends(job, booking, false);
}

// Agents that agreed to the extension learn from the old ends that they can give the extra time back.
void Lifecycle::abandon_extension(Job& job, BookingKey booking) {
  job.extending_to_.reset();
  if (!job.is_booked() || job.booking_key() != booking) return;
  journal_.mark_changed(job);
  for (const ClusterBooking& each : job.plan_->bookings) send_ends(job, each, false);
}

// Tells an agent the ends that the plan has for its parts.
void Lifecycle::send_ends(const Job& job, const ClusterBooking& booking, bool only_if_different) {
  peer::Retime retime{job.key_of(booking)};
  bool differs = false;
  for (const PlannedPart& part : job.plan_->parts) {
    if (part.cluster != booking.cluster) continue;
    const Time end = retime.ends.emplace_back(job.plan_->interval_of(part).end);
    differs |= !part.ended() && (part.status.end != end || part.status.kept_until != end);
  }
  if (differs || !only_if_different) federation_.send(booking.cluster, std::move(retime));
}

bool Lifecycle::recover_start(Job& job, Attempt started, const std::string& cluster,
                              const peer::Report& report) {
  const ClusterBooking* there = job.plan_ ? job.plan_->booking_on(cluster) : nullptr;
  if (there != nullptr && job.plan_->attempt_of(*there) == started) {
    // The attempt that began is the plan that the store has. If the agent still has the booking, the job
    // carries on, and the agent's next session tells how it is going.
    Plan& plan = *job.plan_;
    const auto booking = std::ranges::find(report.bookings, job.key_of(*there), &peer::BookingStatus::key);
    std::size_t index = 0;
    for (const PlannedPart& part : plan.parts) {
      if (part.cluster != cluster) continue;
      const bool awaits_go = booking != report.bookings.end() && index < booking->parts.size() &&
                             booking->parts[index++].phase < peer::PartPhase::go_stored;
      if (!awaits_go) plan.go_stage = std::max(plan.go_stage.value_or(Seconds{0}), part.offset);
      job.ran_on[part.name] = cluster;
      job.logs.note_go(job.run, started, part.name, cluster);
    }
    job.last_begun = std::max(job.last_begun, started);
    job.moving_from_.reset();
    if (job.phase() != Phase::gathering && booking != report.bookings.end()) {
      if (plan.go_stage && !job.has_begun()) transition(job, Phase::launching);
      return false;
    }
  } else if (started <= job.last_begun) {
    return false;
  }

  // The stored plan says nothing of what really ran, so the finished job does not keep it.
  if (job.plan_) job.plan_->go_stage.reset();
  finish(
      job, JobState::failed,
      {ReasonCode::restored,
       fmt::format("it ran on cluster {} after the broker's backup was made, and how it ended is not known",
                   cluster)});
  return true;
}

}  // namespace tutti::broker
