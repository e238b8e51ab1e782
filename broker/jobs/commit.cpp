// Committing a plan on its clusters, and waiting for each of them to confirm it. The step that decides is
// stored before any of its messages is sent, so a broker that restarts finds the decision and
// sends the commits again.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "broker/clusters/suitability.hpp"
#include "broker/jobs/idling.hpp"
#include "broker/jobs/invariants.hpp"
#include "broker/jobs/lifecycle.hpp"
#include "broker/jobs/member_launch.hpp"

namespace tutti::broker {
namespace {

constexpr Seconds longest_absence_while_gathering = std::chrono::minutes{15};

Reason reason_on_cluster(const std::string& cluster, ReasonCode code, const std::string& why) {
  auto text = fmt::format("on cluster {}, {}", cluster, why);
  return {code, text, {{"", cluster, code, text}}};
}

// Says what the first part that goes without something of its script's lacks, to be added to a sentence.
std::string what_is_lacking(const Job& job, const Federation& federation) {
  for (const PlannedPart& part : job.plan()->parts) {
    const auto lacking = features_lacking(federation.at(part.cluster), job.spec->parts[part.part]);
    if (!lacking.empty())
      return fmt::format("; for part {}, cluster {} has no {}", part.name, part.cluster,
                         fmt::join(lacking, " and no "));
  }
  return "";
}

}  // namespace

void Lifecycle::commit(Job& job, Plan plan) {
  check_may_commit(job, plan);
  // A gathering job's placeholders are running, and the same attempt now gets its other
  // bookings and its start.
  const bool completes = job.plan_ && job.plan_->attempt == plan.attempt;
  for (std::size_t index = 0; completes && index < plan.parts.size(); ++index)
    plan.parts[index].status = job.plan_->parts[index].status;

  std::optional<Plan> old = std::exchange(job.plan_, std::move(plan));
  // A job that has to move from the barrier stays in that phase until its new plan is secured.
  transition(job, job.phase() == Phase::at_barrier ? Phase::at_barrier : job.phase_before_barrier());

  const auto launches = descriptions_.with_launches(job);
  if (!completes) stage_inputs(job, *launches);
  for (const ClusterBooking& booking : job.plan_->bookings) {
    if (completes && booking.placeholder) send_go(job, booking);
    if (completes ? !booking.placeholder : job.plan_->is_committed(booking))
      send_commit(job, *launches, booking);
  }
  if (old && !completes) {
    for (PlannedPart& part : old->parts) charge_idle_time(job, part);
    // Where the job stays, the new commit itself replaces the old booking.
    for (const ClusterBooking& booking : old->bookings) {
      if (job.plan_->booking_on(booking.cluster) == nullptr)
        federation_.send(booking.cluster, peer::Release{{job.id, old->attempt_of(booking)}});
    }
    job.moved_at_ = now();
    if (old->is_secured()) job.moving_from_ = std::make_unique<Plan>(*std::move(old));
  }
  journal_.save(job);
}

void Lifecycle::send_commit(const Job& job, const JobSpec& launches, const ClusterBooking& booking) {
  // These may wait at the barrier for an earlier job's grace; see barrier_slack().
  const bool has_one_chance = job.spec->start || has_later_stages(*job.spec);
  const Seconds cleanup = has_one_chance ? settings_.policy.grace : Seconds{0};
  peer::Commit commit{booking_request(job, *job.plan_, booking),
                      job.spec->name,
                      {},
                      std::max(settings_.timing.barrier_slack + cleanup, job.spec->late_start) + go_allowance,
                      settings_.policy.grace};
  commit.run = job.run;
  if (booking.placeholder) commit.idle_limit = idle_allowance(job, *job.plan_, federation_, now());
  std::size_t payload = 0;
  for (const Demand& demand : commit.request.demands) payload += estimated_bytes(demand.request);
  for (const PlannedPart& part : job.plan_->parts) {
    if (part.cluster != booking.cluster) continue;
    const PartSpec& spec = launches.parts[part.part];
    Launch& launch = commit.launches.emplace_back(spec.launch_on(part.cluster));
    if (job.array) fill_in_member(launch, job);
    // The site's own mail would repeat the broker's.
    if (job.spec->notify && settings_.notifies) {
      for (const char* option : {"mail-type", "mail-user"}) launch.sbatch_options.erase(option);
    }
    if (!federation_.at(part.cluster).inventory.fits_tasks)
      launch = for_released_agent(std::move(launch), spec.request);
    if (federation_.at(part.cluster).inventory.runs_containers) {
      launch.has_files = !spec.files.empty();
      launch.saved_files = spec.files.outputs;
      launch.saved_files.insert(launch.saved_files.end(), spec.files.keep.begin(), spec.files.keep.end());
    }
    payload += estimated_bytes(launch);
  }
  federation_.send(booking.cluster, std::move(commit), payload);
}

void Lifecycle::observe_before_go(Job& job, ClusterBooking& booking, const peer::BookingStatus& status) {
  Plan& plan = *job.plan_;
  std::optional<std::string> gone;
  if (status.parts.empty()) gone = "the booking is gone";
  auto reported = status.parts.begin();
  for (PlannedPart& part : plan.parts) {
    if (part.cluster != booking.cluster || status.parts.empty()) continue;
    if (reported->outcome)
      gone = fmt::format("part {} lost its place: {}", part.name, reported->outcome->detail);
    if (part.update_status(*reported++)) journal_.save(job);
    // The part was charged for the largest nodes that it might get. Now the agent says what it did get.
    const Size& got = part.status.size;
    if (status.secured) part.charge = {std::min(part.charge.nodes, got.nodes), got.cores, got.gpus};
  }
  booking.secured |= status.secured;
  if (booking.placeholder) note_idling(job, booking, status);
  if (!gone && !status.problem) return;

  Reason reason =
      reason_on_cluster(booking.cluster, ReasonCode::booking_lost, status.problem ? *status.problem : *gone);
  if (status.permanent)
    return finish(job, JobState::failed, {ReasonCode::site_refused, std::move(reason.text)});
  if (status.cause) return count_miss(job, std::move(reason), booking.cluster, *status.cause);
  if (gone || job.phase() == Phase::gathering || !plan.is_secured() || booking.placeholder)
    return give_up_booking(job, std::string(booking.cluster), std::move(reason));
  if (plan.must_move) return;

  // The job keeps its bookings while the scheduler looks for a new plan, so that it does not lose its time.
  plan.must_move = reason.text;
  journal_.record(job, "must move: " + reason.text);
}

// A cluster that has secured its booking may be away for a while.
// One that has not is waited for only briefly. A place in a site's queue is worth waiting for an agent's
// restart.
Instant Lifecycle::await_commits(Job& job) {
  const Plan& plan = *job.plan_;
  const bool gathering = job.phase() == Phase::gathering;
  const bool has_a_place = gathering && std::ranges::any_of(plan.bookings, &ClusterBooking::secured);
  Instant due = never;
  for (const ClusterBooking& booking : plan.bookings) {
    const Cluster& cluster = federation_.at(booking.cluster);
    if (cluster.is_reachable() || (booking.secured && !gathering && cluster.enrolled)) continue;
    due = std::min(due,
                   cluster.silent_since() + (has_a_place && cluster.enrolled ? longest_absence_while_gathering
                                                                             : settings_.timing.down_after));
    if (now() < due) continue;
    requeue_with_backoff(
        job, reason_on_cluster(booking.cluster, ReasonCode::cluster_down, "the agent does not answer"));
    return never;
  }

  const auto is_settled = [](const ClusterBooking& booking) {
    return booking.secured || booking.placeholders.withheld;
  };
  const bool is_secured = std::ranges::all_of(plan.bookings, is_settled) && (has_a_place || !gathering);
  if (is_secured && (job.state() == JobState::pending || job.moving_from_)) {
    const bool moved = std::exchange(job.moving_from_, nullptr) != nullptr;
    if (job.history.size() == 1) journal_.measure(Measurement::Kind::commit_latency, now() - job.submitted);
    transition(job, job.phase_before_barrier(), JobState::reserved);
    const char* const what = gathering ? "estimated for" : moved ? "moved to" : "booked for";
    journal_.record(job, fmt::format("{} {} on {}", what, to_text(plan.start), plan.cluster_names()) +
                             what_is_lacking(job, federation_));
  }
  return due;
}

}  // namespace tutti::broker
