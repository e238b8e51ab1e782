#include "broker/placement/quotas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace tutti::broker {

void AssociationLimits::add_job_use(Interval interval, std::vector<LimitUse>& claims) const {
  for (const auto& [calendar, unit] : entries) {
    if (unit == nullptr) claims.push_back({calendar, 1, interval});
  }
}

void AssociationLimits::add_part_use(const Size& size, Interval interval,
                                     std::vector<LimitUse>& claims) const {
  for (const auto& [calendar, unit] : entries) {
    if (unit == nullptr || size.*unit == 0) continue;
    const auto same = std::ranges::find_if(claims, [&, calendar = calendar](const LimitUse& claim) {
      return claim.calendar == calendar && claim.interval == interval;
    });
    if (same == claims.end()) {
      claims.push_back({calendar, size.*unit, interval});
    } else {
      same->amount += size.*unit;
    }
  }
}

Time AssociationLimits::next_decrease(Time from) const {
  Time next = never;
  for (const Line& line : entries) next = std::min(next, line.calendar->use.next_decrease(from));
  return next;
}

Quotas::Quotas(const Policy& policy) : network_(policy.links) {
  for (const BankRules& bank : policy.banks) {
    auto& budgets = budgets_[bank.name];
    add_lines(budgets[""], bank.limits, ReasonCode::bank_limit, "the bank " + bank.name);
    for (const std::string& user : bank.users) {
      add_lines(budgets[user] = budgets[""], bank.user_limits, ReasonCode::user_limit,
                fmt::format("the bank {} for the user {}", bank.name, user));
    }
  }
}

void Quotas::add_lines(AssociationLimits& budget, const Limits& limits, ReasonCode code,
                       const std::string& whose) {
  using Row = std::tuple<const char*, std::optional<std::int64_t>, std::int64_t Size::*>;
  for (const auto& [key, limit, unit] :
       {Row{"running-jobs", limits.running_jobs, nullptr}, Row{"nodes", limits.nodes, &Size::nodes},
        Row{"cores", limits.cores, &Size::cores}, Row{"gpus", limits.gpus, &Size::gpus}}) {
    if (!limit) continue;
    gauges_.push_back(std::make_unique<LimitCalendar>(
        LimitCalendar{*limit, code, fmt::format("the limit of {}, {} = {}", whose, key, *limit)}));
    budget.entries.push_back({gauges_.back().get(), unit});
  }
}

const AssociationLimits& Quotas::limits_of(const std::string& bank, const std::string& user) const {
  const auto budgets = budgets_.find(bank);
  if (budgets == budgets_.end()) return unlimited_;
  const auto own = budgets->second.find(user);
  return own == budgets->second.end() ? budgets->second.at("") : own->second;
}

}  // namespace tutti::broker
