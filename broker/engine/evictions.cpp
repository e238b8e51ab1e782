#include "broker/engine/evictions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "broker/engine/screening.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

constexpr Seconds worth_waiting{5};  // rather than evict
constexpr std::int64_t unbounded = std::int64_t{1} << 50;

bool is_evictable(const Job& job) {
  return job.state == JobState::running && job.spec->preemptible && !job.plan->stopping;
}

}  // namespace

Size charge_in_use(const Job& job) {
  Size size;
  for (const Piece& piece : job.plan->pieces) {
    if (!piece.ended()) size += piece.charge;
  }
  return size;
}

bool covers(const Size& purse, const Size& price) {
  return price.nodes <= purse.nodes && price.cores <= purse.cores && price.gpus <= purse.gpus;
}

void Evictions::update(const Tracked& job) {
  if (const bool counts = job.is_active() && !job.plan->stopping; world_.policy().preemption) {
    const Size size = counts ? charge_in_use(job) : Size{};
    const auto before = counted_.extract(job.id);
    if (counts) counted_.emplace(job.id, size);
    // Who is within or above a guarantee has changed, on every cluster.
    const auto guarantees = [](const BankRules& bank) { return bank.guarantee != Limits{}; };
    if (size != (before ? before.mapped() : Size{}) && !preemptible_.empty() &&
        std::ranges::any_of(world_.policy().banks, guarantees)) {
      line_.note_gain(nullptr);
    }
  }
  forget_bank_use();
  const auto old = priorities_.extract(job.id);
  if (old) preemptible_.erase({old.mapped(), job.id});
  if (!is_evictable(job)) return;
  priorities_.emplace(job.id, job.priority);
  preemptible_.emplace(job.priority, job.id);
  if (!world_.policy().preemption || (old && old.mapped() == job.priority)) return;
  // A new victim is as good as a gain to whoever may preempt it.
  for (const Leg& leg : job.plan->legs) line_.note_gain(&world_.federation.at(leg.cluster));
}

Size Evictions::use_of(const std::string& bank) {
  if (!bank_use_) {
    bank_use_.emplace();
    for (const auto& [id, job] : world_.jobs.active()) {
      if (job->is_live() && !job->plan->stopping) (*bank_use_)[job->spec->bank] += charge_in_use(*job);
    }
  }
  return (*bank_use_)[bank];
}

Size Evictions::surplus_of(const std::string& bank) {
  const BankRules* rules = bank_rules(world_.policy(), bank);
  const Limits guarantee = rules != nullptr ? rules->guarantee : Limits{};
  const Size use = use_of(bank);
  const auto above = [](std::int64_t used, std::optional<std::int64_t> kept) {
    return kept ? used - *kept : unbounded;
  };
  return {above(use.nodes, guarantee.nodes), above(use.cores, guarantee.cores),
          above(use.gpus, guarantee.gpus)};
}

bool Evictions::stays_within_guarantee(const Tracked& job, const Size& size) {
  const BankRules* rules = bank_rules(world_.policy(), job.spec->bank);
  if (rules == nullptr) return false;
  const auto& [jobs, nodes, cores, gpus] = rules->guarantee;
  // A guarantee of GPUs alone gives no right to evict for a job that uses none.
  if (!nodes && !cores && (!gpus || size.gpus == 0)) return false;
  Size use = use_of(job.spec->bank);
  return covers({nodes.value_or(unbounded), cores.value_or(unbounded), gpus.value_or(unbounded)},
                use += size);
}

Seconds Evictions::notice() const { return world_.policy().grace + Seconds{1}; }

Instant Evictions::due(const Tracked& job) const {
  const auto& rules = world_.policy().preemption;
  if (!rules || !job.eligible_since || job.spec->start || job.spec->prefer == Preference::longest)
    return never;
  return std::max<Instant>(*job.eligible_since, job.spec->not_before.value_or(Time{})) + rules->delay;
}

bool Evictions::has_victims(const Tracked& job) {
  return !preemptible_.empty() &&
         (preemptible_.begin()->first < job.priority || stays_within_guarantee(job, job.least));
}

bool Evictions::may_help(const Tracked& job) {
  if (world_.now() < due(job) || job.provisional || !has_victims(job)) return false;
  return !job.plan || (job.place == Place::reserved &&
                       job.plan->start > latest_soonest(world_, job) + std::min(notice(), worth_waiting));
}

bool Evictions::might_meet_deadline(const Tracked& job) {
  return job.spec->deadline && due(job) < never && has_victims(job) &&
         due(job) + notice() + *job.spec->duration <= *job.spec->deadline;
}

std::string Evictions::why_not(const Tracked& job) {
  if (due(job) >= never || job.place == Place::kept) return "";
  if (!has_victims(job)) {
    return "preemption would not help: no running job is preemptible and either of lower priority or using "
           "what this job's bank is guaranteed";
  }
  if (world_.now() < due(job)) return "it may preempt from " + to_text(next_second(due(job)));
  return job.preemption_note.empty() ? "" : "preemption would not help: " + job.preemption_note;
}

std::pair<int, std::int64_t> Evictions::cost_of(const Tracked& victim) const {
  std::int64_t core_milliseconds = 0;
  for (const Piece& piece : victim.plan->pieces) {
    if (piece.status.began)
      core_milliseconds += piece.charge.cores * (world_.now() - *piece.status.began).count();
  }
  return {victim.priority, core_milliseconds};
}

bool Evictions::still_stand(const Tracked& job) {
  std::map<std::string, Size> lost;
  std::set<std::string> reclaimed_from;
  for (const BookingKey booking : job.trial->victims) {
    const Tracked* victim = world_.jobs.find(booking);
    if (victim == nullptr || !is_evictable(*victim)) return false;
    lost[victim->spec->bank] += charge_in_use(*victim);
    if (victim->priority >= job.priority) reclaimed_from.insert(victim->spec->bank);
  }
  if (reclaimed_from.empty()) return true;
  forget_bank_use();
  return stays_within_guarantee(job, job.trial->draft->charge()) &&
         std::ranges::all_of(reclaimed_from, [&](const std::string& bank) {
           return bank != job.spec->bank && covers(surplus_of(bank), lost[bank]);
         });
}

void Evictions::evict(const Tracked& job, std::span<const BookingKey> victims) {
  for (const BookingKey booking : victims) {
    Tracked& victim = *world_.jobs.find(booking);
    victim.evicted_by.push_back(job.id);
    evict(victim, victim.priority < job.priority
                      ? fmt::format("preempted by job {} of {}, whose priority is higher", job.id, job.user)
                      : fmt::format("preempted by job {} of {}, to give the bank {} its guarantee", job.id,
                                    job.user, job.spec->bank));
  }
}

void Evictions::evict(Tracked& victim, std::string why) {
  world_.journal.measure(Measurement::Kind::preemption);
  world_.lifecycle.stop(victim, {JobState::preempted, {ReasonCode::preempted, std::move(why)}, true});
  forget_bank_use();
}

}  // namespace tutti::broker
