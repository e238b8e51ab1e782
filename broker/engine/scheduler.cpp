// The scheduling cycle. Its work follows what has changed: a job is on the agenda only after it arrives, or
// after a gain that it might be able to use.
#include "broker/engine/scheduler.hpp"

#include <algorithm>

#include "broker/engine/screening.hpp"
#include "broker/engine/turns.hpp"

namespace tutti::broker {

bool Scheduler::cycle() {
  rank_banks();
  sweep();
  summon_front();
  if (line_.agenda().empty()) return false;

  Turns turns(world_, planner_.trials());
  for (const auto& [id, job] : moving_) turns.take(*job, clusters_to_ask(world_, job->needs));
  for (auto next = line_.agenda().begin(); next != line_.agenda().end() && !turns.are_all_taken();) {
    Tracked& job = *next++->second;
    if (job.trial) continue;
    const auto aim = job.vetting ? Aim{} : aim_for(job);
    if (!aim) {
      line_.dismiss(job);
      continue;
    }
    auto clusters = clusters_to_ask(world_, job.needs);
    if (!turns.take(job, clusters)) continue;
    line_.dismiss(job);
    planner_.begin(job, *aim, std::move(clusters));
    if (!job.trial || job.trial->draft) return true;
  }
  return false;
}

// After a gain, summons the jobs that it might let start.
void Scheduler::sweep() {
  const Epoch since = std::exchange(swept_at_, line_.epoch());
  if (since == line_.epoch()) return;
  for (auto next = line_.at(Place::watching).begin(); next != line_.at(Place::watching).end();) {
    Tracked& job = *next++->second;
    if (line_.has_gained_since(job, since)) line_.look_again(job);
  }
  for (const Place place : {Place::kept, Place::reserved, Place::backlog}) {
    if (place == Place::backlog && is_fcfs()) continue;
    for (const auto& [rank, job] : line_.at(place)) {
      if (!line_.has_gained_since(*job, since)) continue;
      if (!screen(world_, line_, *job) || evictions_.may_help(*job) || may_gather(*job)) line_.summon(*job);
    }
  }
}

// The first job always takes the earliest time, and the next without a reservation gets one if one is spare.
void Scheduler::summon_front() {
  Tracked* head = line_.head();
  if (head != nullptr && line_.has_gained_since(*head, head->surveyed_at)) line_.summon(*head);
  for (const auto& [rank, job] : line_.at(Place::backlog)) {
    if (is_entitled(*job) && !job->trial) line_.summon(*job);
    if (!job->trial) break;
  }
}

bool Scheduler::is_entitled(const Tracked& job) const {
  const auto& reserved = line_.at(Place::reserved);
  return job.spec->start || job.place == Place::reserved || planner_.places_taken() < line_.depth() ||
         (!reserved.empty() && job.rank < reserved.rbegin()->first);
}

// Placeholders wait in a site's queue, so they are sent whether or not there is room now.
bool Scheduler::may_gather(const Tracked& job) {
  return !job.plan && std::ranges::any_of(job.needs, [&](const Need& need) {
    return any_cluster(world_, need,
                       [](const Cluster& cluster) { return cluster.up && cluster.estimates(); });
  });
}

std::optional<Aim> Scheduler::aim_for(Tracked& job) {
  if (world_.now() < job.retry_at) return std::nullopt;
  if (job.plan && job.plan->gathering) {
    const bool gathered = std::ranges::all_of(job.plan->pieces, [&](const Piece& piece) {
      const Leg& leg = *job.plan->leg_on(piece.cluster);
      return !leg.placeholder || (leg.secured && piece.status.phase == peer::PartPhase::ready);
    });
    return gathered ? std::optional{Aim{Aim::Kind::top_up}} : std::nullopt;
  }
  if (job.plan && job.plan->trouble) return Aim{Aim::Kind::earliest, true, is_entitled(job)};
  if (job.place == Place::none || job.place == Place::parked) return std::nullopt;

  if (is_fcfs() && !job.plan && !job.spec->start && job.place == Place::backlog && &job != line_.head()) {
    job.reason = {ReasonCode::queue_order,
                  "jobs ahead of it in the queue go first, as the queue policy is fcfs"};
    return job.provisional ? std::optional{Aim{Aim::Kind::earliest, false}} : std::nullopt;
  }
  if (job.place != Place::watching) {
    if (const auto aim = aim_for_a_place(job)) return aim;
  }
  if (evictions_.may_help(job) && line_.has_gained_since(job, job.preemption_tried_at))
    return Aim{Aim::Kind::preempt};
  return std::nullopt;
}

std::optional<Aim> Scheduler::aim_for_a_place(Tracked& job) {
  const JobSpec& spec = *job.spec;
  const bool first = &job == line_.head();
  const bool unsurveyed = line_.has_gained_since(job, job.surveyed_at);
  if (job.plan) {
    const Time soonest = std::max(latest_soonest(world_, job), spec.not_before.value_or(Time{}));
    if (job.plan->start <= soonest || spec.prefer == Preference::longest) {
      job.surveyed_at = line_.epoch();
      return std::nullopt;
    }
    if (!job.plan->is_secured() && job.place != Place::kept) return std::nullopt;
    if (job.place == Place::reserved && (first || job.promoted) && unsurveyed)
      return Aim{Aim::Kind::earliest, true, true};
  } else {
    if (is_entitled(job)) return Aim{Aim::Kind::earliest, true, true};
    if (unsurveyed && (job.provisional || is_fcfs() || may_gather(job))) return Aim{Aim::Kind::earliest};
  }

  if (!line_.has_gained_since(job, job.looked_at)) return std::nullopt;
  if (const auto hindrance = screen(world_, line_, job)) {
    if (!job.plan && job.looked_at == 0) job.reason = reason_from(*hindrance, job);
    job.looked_at = line_.epoch();
    return std::nullopt;
  }
  return Aim{spec.prefer == Preference::longest ? Aim::Kind::earliest : Aim::Kind::start_now};
}

// Reordering a long queue is costly, so the longer it is the less often that is done.
void Scheduler::rank_banks_soon() {
  standings_due_ = std::min(standings_due_, standings_made_ + Millis{world_.jobs.unfinished().size() / 10});
}

void Scheduler::rank_banks() {
  constexpr Seconds at_least_every{60};
  const Instant now = world_.now();
  if (now < standings_due_) return;
  const auto& banks = world_.policy().banks;
  standings_made_ = now;
  standings_due_ = banks.size() > 1 && !world_.jobs.active().empty() ? now + at_least_every : Instant{never};

  auto recent = banks.size() > 1 ? world_.usage.decayed_by_bank(world_.running_spells(), next_second(now))
                                 : std::map<std::string, double>{};
  const auto load = [&](const BankRules& bank) {
    return recent[bank.name] / static_cast<double>(std::max<std::int64_t>(bank.shares, 1));
  };
  std::map<std::string, int> standings;
  for (const BankRules& bank : banks) {
    standings[bank.name] = static_cast<int>(
        std::ranges::count_if(banks, [&](const BankRules& other) { return load(other) < load(bank); }));
  }
  if (line_.set_standings(std::move(standings))) line_.note_gain(nullptr);
}

}  // namespace tutti::broker
