#include "broker/placement/quotas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace tutti::broker {

void AssociationLimits::add_job_use(Interval interval, std::vector<LimitUse>& uses) const {
  for (const auto& [calendar, unit] : entries) {
    if (unit == nullptr) uses.push_back({calendar, 1, interval});
  }
}

void AssociationLimits::add_part_use(const Size& size, Interval interval, std::vector<LimitUse>& uses) const {
  for (const auto& [calendar, unit] : entries) {
    if (unit == nullptr || size.*unit == 0) continue;
    const auto same = std::ranges::find_if(uses, [&, calendar = calendar](const LimitUse& use) {
      return use.calendar == calendar && use.interval == interval;
    });
    if (same == uses.end()) {
      uses.push_back({calendar, size.*unit, interval});
    } else {
      same->amount += size.*unit;
    }
  }
}

bool AssociationLimits::limits_nodes() const {
  return std::ranges::find(entries, &Size::nodes, &AssociationLimit::unit) != entries.end();
}

Time AssociationLimits::next_decrease(Time from) const {
  Time next = never;
  for (const AssociationLimit& entry : entries)
    next = std::min(next, entry.calendar->use.next_decrease(from));
  return next;
}

Quotas::Quotas(const Policy& policy) : network_(policy.links) {
  for (const BankRules& bank : policy.banks) {
    auto& by_user = associations_[bank.name];
    add_limits(by_user[""], bank.limits, ReasonCode::bank_limit, "the bank " + bank.name);
    for (const std::string& user : bank.users) {
      add_limits(by_user[user] = by_user[""], bank.user_limits, ReasonCode::user_limit,
                 fmt::format("the bank {} for the user {}", bank.name, user));
    }
  }
}

void Quotas::add_limits(AssociationLimits& association, const Limits& limits, ReasonCode code,
                        const std::string& whose) {
  using Row = std::tuple<const char*, std::optional<std::int64_t>, std::int64_t Size::*>;
  for (const auto& [key, limit, unit] :
       {Row{"running-jobs", limits.running_jobs, nullptr}, Row{"nodes", limits.nodes, &Size::nodes},
        Row{"cores", limits.cores, &Size::cores}, Row{"gpus", limits.gpus, &Size::gpus}}) {
    if (!limit) continue;
    calendars_.push_back(std::make_unique<LimitCalendar>(
        LimitCalendar{*limit, code, fmt::format("the limit of {}, {} = {}", whose, key, *limit)}));
    association.entries.push_back({calendars_.back().get(), unit});
  }
}

const AssociationLimits& Quotas::limits_of(const std::string& bank, const std::string& user) const {
  const auto by_user = associations_.find(bank);
  if (by_user == associations_.end()) return unlimited_;
  const auto own = by_user->second.find(user);
  return own == by_user->second.end() ? by_user->second.at("") : own->second;
}

}  // namespace tutti::broker
