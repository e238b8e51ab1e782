// The barrier: the parts of a stage are given their go together, once all of them have their resources.
#include <algorithm>

#include "broker/jobs/idling.hpp"
#include "broker/jobs/invariants.hpp"
#include "broker/jobs/lifecycle.hpp"
#include "broker/jobs/start_signal.hpp"

namespace tutti::broker {
namespace {

// A placeholder may be ready long before its start. Go is given at most this long before the start.
constexpr Millis earliest_go{500};

}  // namespace

Instant Lifecycle::barrier_deadline(const Job& job) const {
  const Plan& plan = *job.plan_;
  if (job.phase() != Phase::gathering) return plan.start + barrier_slack(job, Seconds{0});
  Instant deadline = never;
  for (const ClusterBooking& booking : plan.bookings)
    deadline = std::min(deadline, idle_deadline(job, booking, federation_, now()));
  return deadline;
}

// How late a stage may start. A late go shortens the run, so a job that can be planned again accepts a tenth
// of its shortest part, and a job that would otherwise fail accepts half. Such a job also waits out the grace
// of a job before it, for as long as any of its own time is left. `late-start` may allow more.
Seconds Lifecycle::barrier_slack(const Job& job, Seconds stage) const {
  Seconds shortest = job.plan_->duration;
  bool waits_for_cleanup = false;
  for (const PlannedPart& part : job.plan_->parts) {
    if (part.offset != stage) continue;
    shortest = std::min(shortest, part.length);
    waits_for_cleanup |= part.waited_for_cleanup;
  }
  const Seconds most = settings_.timing.barrier_slack;
  const bool last_chance = job.spec->start || job.has_begun();
  Seconds slack = std::min(shortest / (last_chance ? 2 : 10), most);
  if (last_chance && waits_for_cleanup) slack = settings_.policy.grace + most;
  if (job.spec->start && stage == Seconds{0}) slack = std::max(slack, job.latest_start() - job.plan_->start);
  return std::max(Seconds{1}, std::min(slack, shortest - Seconds{1}));
}

// Whether the cluster is up and has been heard within the last two heartbeats.
bool Lifecycle::is_responsive(const std::string& name) const {
  const Cluster& cluster = federation_.at(name);
  const Millis heartbeat = settings_.timing.heartbeat;
  return cluster.up && (heartbeat == Millis{0} || now() - cluster.last_heard <= 2 * heartbeat);
}

bool Lifecycle::is_ready(const PlannedPart& part) const {
  return part.status.phase == peer::PartPhase::ready && is_responsive(part.cluster);
}

// Returns when to look again, or the present time if the barrier has just been passed or missed.
Instant Lifecycle::await_barrier(Job& job, Seconds stage) {
  const Plan& plan = *job.plan_;
  const Time start = plan.start + stage;
  if (now() < start - earliest_go) return start - earliest_go;
  if (now() >= start + barrier_slack(job, stage)) {
    miss_barrier(job, stage);
    return now();
  }

  const bool can_start = plan.is_secured() && !plan.must_move && job.unmet_dependencies == 0 &&
                         transfer_under_way(job, peer::TransferStep::stage_in) == nullptr;
  const bool all_ready = std::ranges::all_of(
      plan.parts, [&](const PlannedPart& part) { return part.offset != stage || is_ready(part); });
  if (job.state() == JobState::reserved && can_start && (all_ready || now() >= start)) {
    transition(job, job.has_begun() ? job.phase() : Phase::at_barrier, JobState::starting);
    journal_.record(job, "at the barrier");
  }
  if (all_ready && can_start) {
    give_go(job, stage);
    return now();
  }
  return now() < start ? start : start + barrier_slack(job, stage);
}

void Lifecycle::give_go(Job& job, Seconds stage) {
  check_may_go(job, stage);
  Plan& plan = *job.plan_;
  plan.go_stage = stage;
  for (const ClusterBooking& booking : plan.bookings)
    job.last_begun = std::max(job.last_begun, plan.attempt_of(booking));
  if (job.phase() == Phase::at_barrier) {
    job.reason = {};
    transition(job, Phase::launching);
  }
  for (PlannedPart& part : plan.parts) {
    end_idling(job, part);
    if (part.offset != stage) continue;
    part.go_at = now();
    job.ran_on[part.name] = part.cluster;
    job.logs.note_go(job.run, plan.attempt_of(*plan.booking_on(part.cluster)), part.name, part.cluster);
  }
  journal_.save(job);
  for (const ClusterBooking& booking : plan.bookings) send_go(job, booking);
}

// Sends a start signal to each part that still waits for a go that is stored. A placeholder gets the message
// even with no signal in it, since that is how it learns its real start.
void Lifecycle::send_go(const Job& job, const ClusterBooking& booking) {
  const Plan& plan = *job.plan_;
  peer::Go go{job.key_of(booking), plan.start};
  for (const PlannedPart& part : plan.parts) {
    if (part.cluster != booking.cluster || !plan.has_go(part) ||
        part.status.phase != peer::PartPhase::ready || job.phase() == Phase::stopping)
      continue;
    const Time deadline = start_deadline(job, part);
    if (now() >= deadline) continue;
    const Instant at = std::max<Instant>(plan.interval_of(part).start, now() + settings_.timing.go_ahead);
    go.start_signals.push_back(start_signal_for(job, part, at, settings_.policy.grace));
    go.start_signals.back().start_deadline = deadline;
    add_services(job, part, federation_, go.start_signals.back());
  }
  if (!go.start_signals.empty() || booking.placeholder) federation_.send(booking.cluster, std::move(go));
}

}  // namespace tutti::broker
