// From go to the end. A run gets one verdict, and the job is final, or runs again, only once its parts are
// gone.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

bool never_ran(const Piece& piece) { return piece.status.outcome->ending == Ending::unstarted; }

// What it means for the job that a part ended so, if it means anything.
std::optional<Verdict> verdict_on(const Piece& piece, bool auxiliary) {
  const auto& [ending, exit_code, detail] = *piece.status.outcome;
  const auto verdict = [&, detail = detail](JobState state, ReasonCode code, const std::string& what,
                                            bool may_requeue) {
    return Verdict{state,
                   {code, fmt::format("part {} on cluster {} {}{}{}", piece.name, piece.cluster, what,
                                      detail.empty() ? "" : ": ", detail)},
                   may_requeue};
  };
  switch (ending) {
    case Ending::exited:
      if (exit_code == 0) return std::nullopt;
      return verdict(JobState::failed, ReasonCode::part_failed,
                     fmt::format("exited with {}", exit_code.value_or(-1)), false);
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

// A finished job is kept for what it shows, which is neither its commands nor its environment.
std::shared_ptr<const JobSpec> without_launches(JobSpec spec) {
  for (PartSpec& part : spec.parts) {
    part.launch = {};
    part.request = {};
    part.per_cluster.clear();
  }
  return std::make_shared<const JobSpec>(std::move(spec));
}

}  // namespace

void Lifecycle::observe_after_go(Job& job, Leg& leg, const peer::Status& status) {
  Plan& plan = *job.plan;
  bool awaits_go = false;
  auto told = status.parts.begin();
  std::vector<std::pair<Piece*, Outcome>> endings;
  for (Piece& piece : plan.pieces) {
    if (piece.cluster != leg.cluster) continue;
    const peer::PartStatus* news = status.parts.empty() ? nullptr : &*told++;
    if (piece.ended()) continue;
    if (news == nullptr) {
      endings.push_back(
          {&piece,
           {plan.has_cued(piece) ? Ending::lost : Ending::unstarted, {}, "its agent has no record of it"}});
      continue;
    }
    piece.take_status(*news);
    awaits_go |= plan.has_cued(piece) && news->phase == peer::PartPhase::ready;
    if (!piece.ended()) continue;
    piece.status.phase = peer::PartPhase::running;
    endings.emplace_back(&piece, news->outcome.value_or(Outcome{}));
  }
  note_start(job);
  for (auto& [piece, outcome] : endings) end_piece(job, *piece, std::move(outcome));
  if (awaits_go) send_go(job, leg);
}

void Lifecycle::note_start(Job& job) {
  if (job.state == JobState::running) return;
  Instant first = never;
  Instant last{};
  for (const Piece& piece : job.plan->pieces) {
    if (!job.plan->has_cued(piece)) continue;
    if (!piece.status.began) return;
    first = std::min(first, *piece.status.began);
    last = std::max(last, *piece.status.began);
  }
  job.setbacks = 0;
  job.misses.clear();
  journal_.measure(Measurement::Kind::start_skew, last - first);
  if (job.run == 1) journal_.measure(Measurement::Kind::wait, std::max(first - job.submitted, Millis{0}));
  journal_.record(job, JobState::running,
                  job.run > 1 ? fmt::format("attempt {} started", job.run) : "started");
}

UsageSpan Lifecycle::spell_of(const Job& job, const Piece& piece) const {
  const Interval booked = job.plan->stretch(piece);
  const Time end = std::clamp(next_second(piece.status.finished.value_or(now())), booked.start, booked.end);

  const Time start = std::min(booked.start, piece.status.allocated.value_or(never));
  return {job.spec->bank, job.user, piece.cluster, piece.charge, {start, end}};
}

void Lifecycle::charge_wait(const Job& job, Piece& piece) {
  const auto allocated = std::exchange(piece.status.allocated, std::nullopt);
  const Time end = next_second(piece.status.finished.value_or(now()));
  if (allocated && *allocated < end)
    usage_.add({job.spec->bank, job.user, piece.cluster, piece.charge, {*allocated, end}});
}

// The one place where a piece ends, and so where its use is charged.
void Lifecycle::end_piece(Job& job, Piece& piece, Outcome outcome) {
  if (piece.ended()) return;
  piece.status.phase = peer::PartPhase::ended;
  piece.status.outcome = std::move(outcome);
  never_ran(piece) ? charge_wait(job, piece) : usage_.add(spell_of(job, piece));
  journal_.save(job);
  if (!job.plan->stopping) judge(job, piece);
}

void Lifecycle::judge(Job& job, const Piece& piece) {
  Plan& plan = *job.plan;
  const auto is_auxiliary = [&](const Piece& each) { return job.spec->parts[each.part].auxiliary; };
  if (auto verdict = verdict_on(piece, is_auxiliary(piece))) {
    const bool runs_again = verdict->may_requeue && job.spec->requeue;
    if (job.spec->on_failure == OnFailure::stop_all || never_ran(piece) || runs_again)
      return stop(job, *std::move(verdict));
    if (!plan.verdict) plan.verdict = std::move(verdict);
  }
  if (std::ranges::all_of(plan.pieces,
                          [&](const Piece& each) { return each.ended() || is_auxiliary(each); })) {
    stop(job, plan.verdict.value_or(Verdict{JobState::completed}));
  }
}

void Lifecycle::stop(Job& job, Verdict verdict) {
  Plan& plan = *job.plan;
  if (std::exchange(plan.stopping, true)) return;
  job.reason = verdict.reason;
  plan.verdict = std::move(verdict);
  const bool rest_runs = std::ranges::any_of(
      plan.pieces, [&](const Piece& piece) { return plan.has_cued(piece) && !piece.ended(); });
  if (rest_runs && !job.reason.text.empty()) journal_.record(job, job.state, "stopping: " + job.reason.text);
  for (Piece& piece : plan.pieces) {
    if (!plan.has_cued(piece)) end_piece(job, piece, {Ending::unstarted});
  }
  journal_.save(job);
  if (!rest_runs) return;
  for (const Leg& leg : plan.legs) send_stop(job, leg);
}

void Lifecycle::send_stop(const Job& job, const Leg& leg) {
  peer::Stop stop{job.booking(), {}, settings_.policy.grace};
  for (const Piece& piece : job.plan->pieces) {
    if (piece.cluster == leg.cluster) stop.parts.push_back(piece.name);
  }
  federation_.send(leg.cluster, std::move(stop));
}

void Lifecycle::retime(const Job& job) {
  for (const Leg& leg : job.plan->legs) send_retime(job, leg, false);
}

void Lifecycle::send_retime(const Job& job, const Leg& leg, bool only_if_needed) {
  peer::Retime retime{job.booking()};
  bool differs = false;
  for (const Piece& piece : job.plan->pieces) {
    if (piece.cluster != leg.cluster) continue;
    const Time end = retime.ends.emplace_back(job.plan->stretch(piece).end);
    differs |= !piece.ended() && (piece.status.end != end || piece.status.kept_until != end);
  }
  if (differs || !only_if_needed) federation_.send(leg.cluster, std::move(retime));
}

// A part on a silent cluster is given up, but if the job is to run again, not while it may still be running.
Instant Lifecycle::watch_clusters(Job& job) {
  Plan& plan = *job.plan;
  const Timing& timing = settings_.timing;
  Instant due = never;
  for (Piece& piece : plan.pieces) {
    const Cluster& cluster = federation_.at(piece.cluster);
    if (piece.ended() || cluster.is_reachable()) continue;
    const Instant lost_at = cluster.silent_since() + timing.lost_after;
    if (now() >= lost_at && plan.has_cued(piece)) {
      stop(job, {JobState::failed,
                 {ReasonCode::cluster_lost, fmt::format("cluster {} has been silent for {}", piece.cluster,
                                                        to_text(timing.lost_after))},
                 true});
    }
    Instant give_up = lost_at;
    if (plan.stopping && !job.cancelled && plan.verdict->may_requeue && job.spec->requeue) {
      const Time end = std::max(plan.stretch(piece).end, piece.status.kept_until);
      give_up = end + settings_.policy.grace + timing.max_clock_offset + Seconds{1};
    } else if (plan.stopping && (job.cancelled || plan.verdict->reason.code != ReasonCode::missed_barrier)) {
      give_up = std::min(lost_at, cluster.silent_since() + timing.down_after);
    }
    if (now() < give_up) due = std::min(due, give_up);
    if (now() >= give_up && plan.stopping)
      end_piece(job, piece, {Ending::lost, {}, "its cluster does not answer"});
  }
  return due;
}

void Lifecycle::conclude(Job& job) {
  Verdict verdict = *job.plan->verdict;
  const bool ran = !std::ranges::all_of(job.plan->pieces, never_ran);
  // A fault that comes back every time must not use up a cluster for ever.
  constexpr int most_runs = 20;
  const bool requeues = job.spec->requeue && (job.run < most_runs || verdict.state == JobState::preempted);
  const bool runs_again = verdict.may_requeue && !job.spec->start && (!ran || requeues);
  if (!runs_again) return finish(job, verdict.state, std::move(verdict.reason));
  if (job.cancelled)
    return finish(job, JobState::cancelled, {ReasonCode::cancelled, "cancelled before it could run again"});
  if (ran) ++job.run;
  set_back(job, std::move(verdict.reason));
}

void Lifecycle::cancel(Job& job, const std::string& by) {
  Reason reason{ReasonCode::cancelled, "cancelled by " + by};
  if (!job.has_begun()) return finish(job, JobState::cancelled, std::move(reason));
  job.cancelled = true;
  journal_.save(job);
  stop(job, {JobState::cancelled, std::move(reason)});
}

void Lifecycle::finish(Job& job, JobState state, Reason reason) {
  if (job.plan) release(job);
  if (!job.has_begun()) job.plan.reset();
  job.moving_from.reset();
  job.spec = without_launches(*job.spec);
  job.finished = now();
  job.reason = std::move(reason);
  journal_.record(job, state, job.reason.text.empty() ? "every part ended well" : job.reason.text);
}

}  // namespace tutti::broker
