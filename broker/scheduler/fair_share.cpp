#include "broker/scheduler/fair_share.hpp"

#include <algorithm>

namespace tutti::broker {

QueueRank FairShare::rank_of(const Job& job) const {
  const auto bank = banks_ahead_.find(job.spec->bank);
  return {-job.priority, bank == banks_ahead_.end() ? 0 : bank->second, job.id};
}

void FairShare::update_soon() { due_ = std::min(due_, updated_at_ + Millis{jobs_.unfinished().size() / 10}); }

void FairShare::update_if_due() {
  if (clock_.now() >= due_) update();
}

void FairShare::update() {
  constexpr Seconds interval_while_jobs_run{60};
  const Instant now = clock_.now();
  const auto& banks = policy_.banks;
  updated_at_ = now;
  due_ = banks.size() > 1 && !jobs_.active().empty() ? now + interval_while_jobs_run : Instant{never};

  auto used = banks.size() > 1 ? usage_.decayed_by_bank(jobs_.running_usage(now), next_second(now))
                               : std::map<std::string, double>{};
  const auto used_per_share = [&](const BankRules& bank) {
    return used[bank.name] / static_cast<double>(std::max<std::int64_t>(bank.shares, 1));
  };
  std::map<std::string, int> banks_ahead;
  for (const BankRules& bank : banks) {
    banks_ahead[bank.name] = static_cast<int>(std::ranges::count_if(
        banks, [&](const BankRules& other) { return used_per_share(other) < used_per_share(bank); }));
  }
  if (banks_ahead == banks_ahead_) return;

  banks_ahead_ = std::move(banks_ahead);
  for (const auto& [id, job] : jobs_.unfinished()) queue_.set_rank(*job, rank_of(*job));
  queue_.resources_freed_everywhere();
}

}  // namespace tutti::broker
