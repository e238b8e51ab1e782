// From go to the end: parts start and end, and the job is stopped. An attempt gets one verdict, and the job
// is final, or is queued again, only once all of its parts are gone.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/jobs/invariants.hpp"
#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

bool never_ran(const PlannedPart& part) { return part.status.outcome->ending == Ending::unstarted; }

// The verdict on the whole job that follows from how this part ended, or nothing if it ended well.
std::optional<Verdict> verdict_on(const PlannedPart& part, bool auxiliary) {
  const Outcome& outcome = *part.status.outcome;
  const auto verdict = [&](JobState state, ReasonCode code, const std::string& what, bool may_requeue) {
    return Verdict{state,
                   {code, fmt::format("part {} on cluster {} {}{}{}", part.name, part.cluster, what,
                                      outcome.detail.empty() ? "" : ": ", outcome.detail)},
                   may_requeue};
  };
  switch (outcome.ending) {
    case Ending::exited:
      if (outcome.exit_code == 0) return std::nullopt;
      return verdict(JobState::failed, ReasonCode::part_failed,
                     fmt::format("exited with {}", outcome.exit_code.value_or(-1)), false);
    case Ending::timed_out:
      if (auxiliary) return std::nullopt;
      return verdict(JobState::timeout, ReasonCode::time_limit, "reached its time limit", false);
    case Ending::unstarted:
      return verdict(JobState::failed, ReasonCode::missed_barrier, "did not start", true);
    case Ending::stopped:
    case Ending::lost:
      break;
  }
  return verdict(JobState::failed, ReasonCode::part_lost, "was lost", true);
}

// A finished job is kept in memory only to be shown. The rest of its description is on disk.
std::shared_ptr<const JobSpec> only_what_is_shown(JobSpec spec) {
  spec.links = std::vector<LinkSpec>{};
  for (PartSpec& part : spec.parts) {
    // Assigning alone would keep the strings' memory.
    std::exchange(part.launch, Launch{});
    std::exchange(part.request, ResourceRequest{});
    part.per_cluster.clear();
    // A later job may take this part's outputs, so it must be known that there are some.
    std::exchange(part.files, {.outputs = std::vector<std::string>(part.files.outputs.empty() ? 0 : 1)});
  }
  return std::make_shared<const JobSpec>(std::move(spec));
}

}  // namespace

UsageSpan usage_of(const Job& job, const PlannedPart& part, Instant now) {
  const Interval booked = job.plan()->interval_of(part);
  const Time end = std::clamp(next_second(part.status.finished.value_or(now)), booked.start, booked.end);
  const Time start = std::min(booked.start, part.status.allocated.value_or(never));
  return {job.spec->bank, job.user, part.cluster, part.charge, {start, end}};
}

void Lifecycle::observe_after_go(Job& job, const ClusterBooking& booking, const peer::BookingStatus& status) {
  Plan& plan = *job.plan_;
  bool awaits_go = false;
  auto next_report = status.parts.begin();
  std::vector<std::pair<PlannedPart*, Outcome>> endings;
  for (PlannedPart& part : plan.parts) {
    if (part.cluster != booking.cluster) continue;
    const peer::PartStatus* reported = status.parts.empty() ? nullptr : &*next_report++;
    if (part.ended()) continue;
    if (reported == nullptr) {
      endings.push_back(
          {&part,
           {plan.has_go(part) ? Ending::lost : Ending::unstarted, {}, "its agent has no record of it"}});
      continue;
    }
    if (part.update_status(*reported)) journal_.save(job);
    awaits_go |= plan.has_go(part) && reported->phase == peer::PartPhase::ready;
    if (!part.ended()) continue;
    // Only end_part() may end a part. It is called below, so that the job's start is recorded before its end.
    part.status.phase = peer::PartPhase::running;
    endings.emplace_back(&part, reported->outcome.value_or(Outcome{}));
  }

  note_start(job);
  for (auto& [part, outcome] : endings) end_part(job, *part, std::move(outcome));
  if (awaits_go) send_go(job, booking);
}

// A job counts as running once every part that was given a go has been seen to start.
void Lifecycle::note_start(Job& job) {
  if (job.state() == JobState::running) return;
  Instant first = never;
  Instant last{};
  for (const PlannedPart& part : job.plan_->parts) {
    if (!job.plan_->has_go(part)) continue;
    if (!part.status.began) return;
    first = std::min(first, *part.status.began);
    last = std::max(last, *part.status.began);
  }

  job.failed_starts_ = 0;
  job.misses.clear();
  journal_.measure(Measurement::Kind::start_skew, last - first);
  if (job.run == 1) journal_.measure(Measurement::Kind::wait, std::max(first - job.submitted, Millis{0}));
  transition(job, job.phase() == Phase::stopping ? Phase::stopping : Phase::running, JobState::running);
  std::string text = job.run > 1 ? fmt::format("attempt {} started", job.run) : "started";
  if (job.spec->late_start > Seconds{0} && this_second(first) > *job.spec->start)
    text += fmt::format(", {} late", to_text(this_second(first) - *job.spec->start));
  journal_.record(job, std::move(text));
}

// The only place where a part of a job that has begun ends, and so where its usage is charged.
void Lifecycle::end_part(Job& job, PlannedPart& part, Outcome outcome) {
  if (part.ended()) return;
  part.status.phase = peer::PartPhase::ended;
  part.status.outcome = std::move(outcome);
  never_ran(part) ? charge_idle_time(job, part) : usage_.add(usage_of(job, part, now()));
  if (!never_ran(part)) save_outputs(job, part);
  journal_.save(job);
  if (job.phase() != Phase::stopping) apply_failure_policy(job, part);
}

// Decides, now that a part has ended, whether the rest of the job goes on.
void Lifecycle::apply_failure_policy(Job& job, const PlannedPart& ended) {
  Plan& plan = *job.plan_;
  const auto is_auxiliary = [&](const PlannedPart& part) { return job.spec->parts[part.part].auxiliary; };
  if (auto verdict = verdict_on(ended, is_auxiliary(ended))) {
    verdict->restarts = would_restart(job, *ended.status.outcome);
    // A part that fails because its peer has left to restart does not change the verdict.
    if (plan.verdict && plan.verdict->restarts) verdict = plan.verdict;
    const bool is_requeued = verdict->may_requeue && job.spec->requeue;
    const bool stops_all =
        job.spec->on_failure == OnFailure::stop_all && !(verdict->restarts && is_checkpointing(job));
    if (stops_all || never_ran(ended) || is_requeued)
      return stop(job, blame_absent_peer(job, *std::move(verdict)));
    if (!plan.verdict) plan.verdict = std::move(verdict);
  }
  if (std::ranges::all_of(plan.parts,
                          [&](const PlannedPart& part) { return part.ended() || is_auxiliary(part); }))
    stop(job, plan.verdict.value_or(Verdict{JobState::completed}));
}

void Lifecycle::cancel(Job& job, const std::string& by) {
  Reason reason{ReasonCode::cancelled, "cancelled by " + by};
  if (!job.has_begun()) return finish(job, JobState::cancelled, std::move(reason));
  if (std::ranges::all_of(job.plan_->parts, &PlannedPart::ended)) stop_saving_outputs(job, by);
  job.cancel_requested = true;
  journal_.save(job);
  stop(job, {JobState::cancelled, std::move(reason)});
}

void Lifecycle::preempt(Job& victim, const Job* preemptor, std::string why) {
  check_may_preempt(victim, preemptor);
  if (preemptor != nullptr) victim.preempted_by.push_back(preemptor->id);
  journal_.measure(Measurement::Kind::preemption);
  stop(victim, {JobState::preempted, {ReasonCode::preempted, std::move(why)}, true});
}

void Lifecycle::stop(Job& job, Verdict verdict) {
  if (job.phase() == Phase::stopping) return;
  Plan& plan = *job.plan_;
  job.reason = verdict.reason;
  plan.verdict = std::move(verdict);
  transition(job, Phase::stopping);

  const bool some_part_runs = std::ranges::any_of(
      plan.parts, [&](const PlannedPart& part) { return plan.has_go(part) && !part.ended(); });
  if (some_part_runs && !job.reason.code.empty()) journal_.record(job, "stopping: " + job.reason.text);
  for (PlannedPart& part : plan.parts) {
    if (!plan.has_go(part)) end_part(job, part, {Ending::unstarted});
  }
  journal_.save(job);
  if (!some_part_runs) return;
  for (const ClusterBooking& booking : plan.bookings) send_stop(job, booking);
}

void Lifecycle::send_stop(const Job& job, const ClusterBooking& booking) {
  peer::Stop stop{job.key_of(booking), {}, settings_.policy.grace};
  for (const PlannedPart& part : job.plan_->parts) {
    if (part.cluster == booking.cluster) stop.parts.push_back(part.name);
  }
  federation_.send(booking.cluster, std::move(stop));
}

// Gives up the parts that are on a silent cluster, and returns when to look again.
Instant Lifecycle::watch_clusters(Job& job) {
  Plan& plan = *job.plan_;
  const Timing& timing = settings_.timing;
  Instant due = never;
  for (PlannedPart& part : plan.parts) {
    const Cluster& cluster = federation_.at(part.cluster);
    if (part.ended() || cluster.is_reachable()) continue;
    const Instant lost_at = cluster.silent_since() + timing.lost_after;
    if (now() >= lost_at && plan.has_go(part)) {
      stop(job, {JobState::failed,
                 {ReasonCode::cluster_lost,
                  fmt::format("cluster {} has been silent for {}", part.cluster, to_text(timing.lost_after))},
                 true});
    }

    const bool stopping = job.phase() == Phase::stopping;
    Instant give_up = lost_at;
    if (stopping && !job.cancel_requested && would_run_again(job, *plan.verdict)) {
      // The job will run again, so wait until the part's own shepherd must have stopped it.
      const Time end = std::max(plan.interval_of(part).end, part.status.kept_until);
      give_up = end + settings_.policy.grace + timing.max_clock_offset + Seconds{1};
    } else if (stopping &&
               (job.cancel_requested || plan.verdict->reason.code != ReasonCode::missed_barrier)) {
      // The cluster's answer could change nothing. After a missed barrier it could:
      // a job none of whose parts ran is planned again.
      give_up = std::min(lost_at, cluster.silent_since() + timing.down_after);
    }
    if (now() < give_up) due = std::min(due, give_up);
    if (now() >= give_up && stopping) end_part(job, part, {Ending::lost, {}, "its cluster does not answer"});
  }
  return due;
}

// Every part has ended, so the verdict takes effect.
void Lifecycle::finish_or_requeue(Job& job) {
  Verdict verdict = verdict_with_outputs(job);
  const bool ran = !std::ranges::all_of(job.plan_->parts, never_ran);
  if (!verdict.restarts && !may_requeue(job, verdict, ran)) {
    if (job.restarts > 0 && job.restarts == job.spec->restarts->max && verdict.state != JobState::completed)
      verdict.reason.text += fmt::format("; it has had all of its {} restarts", job.restarts);
    return finish(job, verdict.state, std::move(verdict.reason));
  }
  if (job.cancel_requested)
    return finish(job, JobState::cancelled, {ReasonCode::cancelled, "cancelled before it could run again"});
  run_again(job, std::move(verdict), ran);
}

void Lifecycle::finish(Job& job, JobState state, Reason reason) {
  if (job.plan_) release(job);
  clean_up_folders(job);
  if (job.plan_ && !job.plan_->go_stage) job.plan_.reset();
  job.moving_from_.reset();
  descriptions_.store(job);
  if (!job.array) job.spec = only_what_is_shown(*job.spec);
  job.finished = now();
  job.reason = std::move(reason);
  transition(job, Phase::finished, state);
  journal_.record(job, state == JobState::completed ? "every part ended well" : job.reason.text);
  if (job.array) count_in_array(job);
}

void Lifecycle::count_in_array(const Job& ended) {
  JobArray& array = *ended.array;
  ++array.ended[ended.state()];
  if (array.count_ended() == array.size()) array.finished = now();
  journal_.save(array);
}

}  // namespace tutti::broker
