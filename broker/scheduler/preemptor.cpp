#include "broker/scheduler/preemptor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

// A job whose reservation starts as soon as this waits for it, rather than preempt.
constexpr Seconds worth_waiting{5};

constexpr std::int64_t unbounded = std::int64_t{1} << 50;

bool is_preemptible_now(const Job& job) { return job.phase() == Phase::running && job.spec->preemptible; }

bool counts_towards_guarantee(const Job& job) { return job.is_active() && job.phase() != Phase::stopping; }

bool has_guarantees(const Policy& policy) {
  return std::ranges::any_of(policy.banks, [](const BankRules& bank) { return bank.guarantee != Limits{}; });
}

}  // namespace

void Preemptor::update(const JobEntry& job) {
  if (policy_.preemption) {
    const bool counts = counts_towards_guarantee(job);
    const Size size = counts ? job.plan()->charge_in_use() : Size{};
    const auto before = counted_.extract(job.id);
    if (counts) counted_.emplace(job.id, size);
    // A bank may have crossed its guarantee, which changes who may reclaim from whom on every cluster.
    if (size != (before ? before.mapped() : Size{}) && !preemptible_.empty() && has_guarantees(policy_)) {
      queue_.resources_freed_everywhere();
    }
  }
  bank_use_.reset();

  const auto old = priorities_.extract(job.id);
  if (old) preemptible_.erase({old.mapped(), job.id});
  if (!is_preemptible_now(job)) return;
  priorities_.emplace(job.id, job.priority);
  preemptible_.emplace(job.priority, job.id);
  if (!policy_.preemption || (old && old.mapped() == job.priority)) return;

  // To a job that may preempt it, a new possible victim is as good as freed resources.
  for (const ClusterBooking& booking : job.plan()->bookings)
    queue_.resources_freed(federation_.at(booking.cluster));
}

bool Preemptor::ever_preempts(const Job& job) const {
  return policy_.preemption && !job.spec->start && job.spec->prefer != Preference::longest;
}

Instant Preemptor::may_preempt_from(const JobEntry& job) const {
  if (!ever_preempts(job) || !job.eligible_since) return never;
  return std::max<Instant>(*job.eligible_since, job.spec->not_before.value_or(Time{})) +
         policy_.preemption->delay;
}

// A job with a fixed start is never deferred, so all of them are in one pool.
bool Preemptor::may_displace_a_fixed_start(const JobEntry& job) const {
  const auto yielding = queue_.read(QueueList::yielding, Pool::current);
  return !yielding.empty() && ever_preempts(job) &&
         (job.rank.may_displace(yielding.back().rank) || may_reclaim(job, job.least));
}

bool Preemptor::may_displace_any(const JobEntry& job) const {
  return queue_.may_displace_a_reservation(job) || may_displace_a_fixed_start(job);
}

bool Preemptor::may_take_room_at_priority_of(const JobEntry& job) const {
  if (queue_.outranks_a_reservation(job.rank)) return true;
  const auto yielding = queue_.read(QueueList::yielding, Pool::current);
  if (!policy_.preemption || (yielding.empty() && preemptible_.empty())) return false;
  return (!yielding.empty() && job.rank.may_displace(yielding.back().rank)) ||
         (!preemptible_.empty() && preemptible_.begin()->first < job.priority) || has_guarantees(policy_);
}

std::vector<BookingKey> Preemptor::displaceable_by(const JobEntry& job) const {
  std::vector<BookingKey> bookings = queue_.displaceable_by(job);
  if (!may_displace_a_fixed_start(job)) return bookings;
  const bool reclaims = may_reclaim(job, job.least);
  const auto fixed_starts_from = std::ssize(bookings);
  for (const JobEntry& other : queue_.read(QueueList::yielding, Pool::current)) {
    if (!other.is_booked() || queue_.is_too_late_to_displace(other)) continue;
    if (job.rank.may_displace(other.rank) || (reclaims && may_reclaim_from(job, other.spec->bank)))
      bookings.push_back(other.booking_key());
  }
  std::reverse(bookings.begin() + fixed_starts_from, bookings.end());
  return bookings;
}

bool Preemptor::has_possible_victims(const Job& job) const {
  return !preemptible_.empty() && (preemptible_.begin()->first < job.priority || may_reclaim(job, job.least));
}

bool Preemptor::may_help(const JobEntry& job) const {
  const Instant now = clock_.now();
  if (now < may_preempt_from(job) || !job.is_accepted() || !has_possible_victims(job)) return false;
  return !job.is_booked() || (job.list == QueueList::reserved &&
                              job.plan()->start > immediate_start(federation_, job, job.needs, now) +
                                                      std::min(notice(), worth_waiting));
}

bool Preemptor::might_meet_deadline(const JobEntry& job) const {
  const Instant from = may_preempt_from(job);
  return job.spec->deadline && from < never && has_possible_victims(job) &&
         from + notice() + *job.spec->duration <= *job.spec->deadline;
}

std::string Preemptor::why_not(const JobEntry& job) const {
  const Instant from = may_preempt_from(job);
  if (from >= never || job.phase() == Phase::preempting) return "";
  if (!has_possible_victims(job)) {
    return "preemption would not help: no running job is preemptible and either of lower priority or using "
           "what this job's bank is guaranteed";
  }
  if (clock_.now() < from) return "it may preempt from " + to_text(next_second(from));
  if (job.why_preemption_failed.empty() || queue_.freed_since(job, job.tried_to_preempt_at)) return "";
  return "preemption would not help: " + job.why_preemption_failed;
}

std::int64_t Preemptor::work_lost(const Job& victim) const {
  std::int64_t core_milliseconds = 0;
  for (const PlannedPart& part : victim.plan()->parts) {
    if (part.status.began)
      core_milliseconds += part.charge.cores * (clock_.now() - *part.status.began).count();
  }
  return core_milliseconds;
}

Size Preemptor::use_of(const std::string& bank) const {
  if (!bank_use_) {
    bank_use_.emplace();
    for (const Job& job : jobs_.active()) {
      if (job.is_booked() && job.phase() != Phase::stopping)
        (*bank_use_)[job.spec->bank] += job.plan()->charge_in_use();
    }
  }
  return (*bank_use_)[bank];
}

Size Preemptor::surplus_of(const std::string& bank) const {
  const BankRules* rules = bank_rules(policy_, bank);
  const Limits guarantee = rules != nullptr ? rules->guarantee : Limits{};
  const Size use = use_of(bank);
  const auto above = [](std::int64_t used, std::optional<std::int64_t> guaranteed) {
    return guaranteed ? used - *guaranteed : unbounded;
  };
  return {above(use.nodes, guarantee.nodes), above(use.cores, guarantee.cores),
          above(use.gpus, guarantee.gpus)};
}

bool Preemptor::may_reclaim(const Job& job, const Size& size) const {
  const BankRules* rules = bank_rules(policy_, job.spec->bank);
  if (rules == nullptr) return false;
  const auto& [jobs, nodes, cores, gpus] = rules->guarantee;
  // A guarantee of GPUs alone gives no right to preempt for a job that uses none.
  if (!nodes && !cores && (!gpus || size.gpus == 0)) return false;
  Size use = use_of(job.spec->bank);
  return Size{nodes.value_or(unbounded), cores.value_or(unbounded), gpus.value_or(unbounded)}.covers(use +=
                                                                                                     size);
}

bool Preemptor::may_still_preempt(const Job& job, const Plan& draft, std::span<const BookingKey> victims) {
  std::map<std::string, Size> lost;  // by bank
  std::set<std::string> reclaimed_from;
  for (const BookingKey booking : victims) {
    const JobEntry* victim = jobs_.find(booking);
    if (victim == nullptr || !is_preemptible_now(*victim)) return false;
    lost[victim->spec->bank] += victim->plan()->charge_in_use();
    if (victim->priority >= job.priority) reclaimed_from.insert(victim->spec->bank);
  }
  if (reclaimed_from.empty()) return true;

  bank_use_.reset();
  return may_reclaim(job, draft.charge()) &&
         std::ranges::all_of(reclaimed_from, [&](const std::string& bank) {
           return may_reclaim_from(job, bank, lost[bank]);
         });
}

void Preemptor::preempt_for(const Job& job, Job& victim) {
  lifecycle_.preempt(
      victim, &job,
      victim.priority < job.priority
          ? fmt::format("preempted by job {} of {}, whose priority is higher", job.id, job.user)
          : fmt::format("preempted by job {} of {}, to give the bank {} its guarantee", job.id, job.user,
                        job.spec->bank));
  bank_use_.reset();
}

void Preemptor::preempt_to_meet(const LimitCalendar& limit, Job& victim) {
  lifecycle_.preempt(victim, nullptr, "preempted to meet " + limit.name);
  bank_use_.reset();
}

}  // namespace tutti::broker
