// From the decision to go. Whatever a step saves is on disk before anything that it sends leaves.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/jobs/cues.hpp"
#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

using peer::PartPhase;

// A placeholder is ready long before its start; go is given no earlier than this.
constexpr Millis earliest_go{500};

// How much longer than the broker an agent waits for go, so that a stored go survives a restart.
constexpr Seconds go_allowance{10};

Reason trouble_on(const std::string& cluster, ReasonCode code, const std::string& why) {
  auto text = fmt::format("on cluster {}, {}", cluster, why);
  return {code, text, {{"", cluster, code, text}}};
}

std::optional<Seconds> next_stage(const Plan& plan) {
  std::optional<Seconds> next;
  for (const Piece& piece : plan.pieces) {
    if (!plan.has_cued(piece) && !piece.ended()) next = std::min(next.value_or(forever), piece.offset);
  }
  return next;
}

}  // namespace

void Lifecycle::commit(Job& job, Plan plan) {
  std::optional<Plan> old = std::exchange(job.plan, std::move(plan));
  const bool tops_up = old && old->attempt == job.plan->attempt;
  for (const Leg& leg : job.plan->legs) {
    if (tops_up && leg.placeholder) send_go(job, leg);
    if (tops_up ? !leg.placeholder : job.plan->is_committed(leg)) send_commit(job, leg);
  }
  if (old && !tops_up) {
    for (Piece& piece : old->pieces) charge_wait(job, piece);
    for (const Leg& leg : old->legs) {
      if (job.plan->leg_on(leg.cluster) == nullptr)
        federation_.send(leg.cluster, peer::Release{{job.id, old->attempt}});
    }
    job.moved_at = now();
    if (old->is_secured()) job.moving_from = std::make_unique<Plan>(*std::move(old));
  }
  journal_.save(job);
}

void Lifecycle::send_commit(const Job& job, const Leg& leg) {
  peer::Commit commit{terms_of(job, *job.plan, leg),
                      job.spec->name,
                      {},
                      settings_.timing.barrier_slack + go_allowance,
                      settings_.policy.grace};
  std::size_t payload = 0;
  for (const Demand& demand : commit.request.demands) payload += estimated_bytes(demand.request);
  for (const Piece& piece : job.plan->pieces) {
    if (piece.cluster != leg.cluster) continue;
    const PartSpec& part = job.spec->parts[piece.part];
    const auto landing = part.per_cluster.find(leg.cluster);
    const Launch& launch = commit.launches.emplace_back(
        landing == part.per_cluster.end() ? part.launch : landing->second.launch);
    payload += launch.script.size() + launch.jobspec.size();
    for (const auto& word : launch.command) payload += word.size();
    for (const auto& [name, value] : launch.env) payload += name.size() + value.size();
  }
  federation_.send(leg.cluster, std::move(commit), payload);
}

void Lifecycle::observe(Job& job, const std::string& cluster, const peer::Status& status) {
  Plan& plan = *job.plan;
  const auto leg = std::ranges::find(plan.legs, cluster, &Leg::cluster);
  const auto pieces = std::ranges::count(plan.pieces, cluster, &Piece::cluster);
  if (leg == plan.legs.end() || (!status.parts.empty() && std::ssize(status.parts) != pieces)) return;
  journal_.touch(job);
  if (plan.cued) return observe_after_go(job, *leg, status);
  observe_before_go(job, *leg, status);
}

void Lifecycle::observe_before_go(Job& job, Leg& leg, const peer::Status& status) {
  Plan& plan = *job.plan;
  std::optional<std::string> gone;
  if (status.parts.empty()) gone = "the booking is gone";
  auto told = status.parts.begin();
  for (Piece& piece : plan.pieces) {
    if (piece.cluster != leg.cluster || status.parts.empty()) continue;
    if (told->outcome) gone = fmt::format("part {} lost its place: {}", piece.name, told->outcome->detail);
    piece.take_status(*told++);
    // It was planned as if on the largest nodes that it might get.
    const Size& got = piece.status.size;
    if (status.secured) piece.charge = {std::min(piece.charge.nodes, got.nodes), got.cores, got.gpus};
  }
  leg.secured |= status.secured;
  if (!gone && !status.problem) return;

  Reason reason = trouble_on(leg.cluster, ReasonCode::booking_lost, status.problem ? *status.problem : *gone);
  if (status.permanent)
    return finish(job, JobState::failed, {ReasonCode::site_refused, std::move(reason.text)});
  if (status.cause) return count_miss(job, std::move(reason), leg.cluster, *status.cause);
  if (gone || plan.gathering || !plan.is_secured() || leg.placeholder)
    return set_back(job, std::move(reason));
  if (plan.trouble) return;
  // It keeps its other places while the scheduler looks for a new one.
  plan.trouble = reason.text;
  journal_.record(job, job.state, "must move: " + reason.text);
}

void Lifecycle::reconcile(Job& job, const std::string& cluster, const peer::Status* status) {
  const Leg& leg = *job.plan->leg_on(cluster);
  if (!job.plan->is_committed(leg)) return;
  if (status == nullptr && !leg.secured && !job.plan->cued) return send_commit(job, leg);
  observe(job, cluster, status != nullptr ? *status : peer::Status{job.booking()});
  if (!job.is_live() || status == nullptr) return;
  if (leg.placeholder && !job.plan->gathering) send_go(job, leg);
  if (job.plan->stopping) return send_stop(job, leg);
  if (job.plan->cued && !job.extending_to) send_retime(job, leg, true);
}

Instant Lifecycle::advance(Job& job) {
  if (!job.is_live()) return never;
  Instant due = job.plan->cued ? watch_clusters(job) : await_commits(job);
  if (!job.is_live()) return never;
  if (job.plan->gathering) return std::min(due, await_placeholders(job));
  while (job.is_live()) {
    const auto stage = next_stage(*job.plan);
    if (!stage) break;
    const Instant barrier = await_barrier(job, *stage);
    if (barrier > now()) return std::min(due, barrier);
  }
  if (job.is_live() && std::ranges::all_of(job.plan->pieces, &Piece::ended)) conclude(job);
  return job.is_live() ? due : Instant{never};
}

Instant Lifecycle::await_commits(Job& job) {
  Plan& plan = *job.plan;
  Instant due = never;
  for (const Leg& leg : plan.legs) {
    const Cluster& cluster = federation_.at(leg.cluster);
    if (cluster.is_reachable() || (leg.secured && !plan.gathering && cluster.enrolled)) continue;
    due = std::min(due, cluster.silent_since() + settings_.timing.down_after);
    if (now() < due) continue;
    set_back(job, trouble_on(leg.cluster, ReasonCode::cluster_down, "the agent does not answer"));
    return never;
  }
  if (plan.is_secured() && (job.state == JobState::pending || job.moving_from)) {
    const bool moved = std::exchange(job.moving_from, nullptr) != nullptr;
    if (job.history.size() == 1) journal_.measure(Measurement::Kind::commit_latency, now() - job.submitted);
    journal_.record(job, JobState::reserved,
                    fmt::format("{} {} on {}",
                                plan.gathering ? "estimated for"
                                : moved        ? "moved to"
                                               : "booked for",
                                to_text(plan.start), plan.cluster_names()));
  }
  return due;
}

// Once one placeholder idles at the barrier, the others and the rest of the job have a bounded time to come.
Instant Lifecycle::await_placeholders(Job& job) {
  const auto& pieces = job.plan->pieces;
  if (!job.first_placeholder_ready) {
    if (std::ranges::none_of(pieces, [&](const Piece& piece) { return is_ready(piece); })) return never;
    job.first_placeholder_ready = now();
  }
  if (now() < last_go(job)) return last_go(job);
  miss_barrier(job, Seconds{0});
  return never;
}

Instant Lifecycle::last_go(const Job& job) const {
  const Plan& plan = *job.plan;
  if (!plan.gathering) return plan.start + slack(job, Seconds{0});
  Seconds idle_limit = forever;
  for (const Leg& leg : plan.legs) {
    if (leg.placeholder) idle_limit = std::min(idle_limit, federation_.at(leg.cluster).inventory.idle_limit);
  }
  return job.first_placeholder_ready.value_or(now()) + idle_limit;
}

// A late go shortens the run, so a job that can be planned again accepts less lateness than one that cannot.
Seconds Lifecycle::slack(const Job& job, Seconds stage) const {
  Seconds shortest = job.plan->duration;
  for (const Piece& piece : job.plan->pieces) {
    if (piece.offset == stage) shortest = std::min(shortest, piece.length);
  }
  const bool last_chance = job.spec->start || job.plan->cued;
  return std::max(Seconds{1}, std::min(shortest / (last_chance ? 2 : 10), settings_.timing.barrier_slack));
}

bool Lifecycle::is_heard(const std::string& name) {
  const Cluster& cluster = federation_.at(name);
  const Millis heartbeat = settings_.timing.heartbeat;
  return cluster.up && (heartbeat == Millis{0} || now() - cluster.last_heard <= 2 * heartbeat);
}

bool Lifecycle::is_ready(const Piece& piece) {
  return piece.status.phase == PartPhase::ready && is_heard(piece.cluster);
}

// Returns when to look again, or now if the barrier has been passed or missed.
Instant Lifecycle::await_barrier(Job& job, Seconds stage) {
  const Plan& plan = *job.plan;
  const Time start = plan.start + stage;
  if (now() < start - earliest_go) return start - earliest_go;
  if (now() >= start + slack(job, stage)) {
    miss_barrier(job, stage);
    return now();
  }
  const bool all_ready = std::ranges::all_of(
      plan.pieces, [&](const Piece& piece) { return piece.offset != stage || is_ready(piece); });
  if (job.state == JobState::reserved && plan.is_secured() && !plan.trouble &&
      (all_ready || now() >= start)) {
    journal_.record(job, JobState::starting, "at the barrier");
  }
  if (all_ready && plan.is_secured() && !plan.trouble) {
    give_go(job, stage);
    return now();
  }
  return now() < start ? start : start + slack(job, stage);
}

void Lifecycle::give_go(Job& job, Seconds stage) {
  Plan& plan = *job.plan;
  if (!plan.cued) job.reason = {};
  plan.cued = stage;
  job.last_cued = plan.attempt;
  for (const Piece& piece : plan.pieces) {
    if (piece.offset == stage) job.ran_on[piece.name] = piece.cluster;
  }
  journal_.save(job);
  for (const Leg& leg : plan.legs) send_go(job, leg);
}

// Cues the parts that are still waiting for a go that has been stored. A placeholder also learns its start.
void Lifecycle::send_go(const Job& job, const Leg& leg) {
  const Plan& plan = *job.plan;
  peer::Go go{job.booking(), plan.start};
  for (const Piece& piece : plan.pieces) {
    if (piece.cluster != leg.cluster || !plan.has_cued(piece) || piece.status.phase != PartPhase::ready ||
        plan.stopping)
      continue;
    const Instant at = std::max<Instant>(plan.stretch(piece).start, now() + settings_.timing.go_ahead);
    go.start_signals.push_back(cue_for(job, piece, shared_variables(job), at, settings_.policy.grace));
  }
  if (!go.start_signals.empty() || leg.placeholder) federation_.send(leg.cluster, std::move(go));
}

}  // namespace tutti::broker
