#include "broker/placement/limit_calendar.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <utility>

namespace tutti::broker {
namespace {

// A job's uses of one limit may overlap, and their sum changes only where a use starts or ends. Calls `visit`
// with each stretch through which the sum stays the same, limit by limit in the order of their first uses.
template <class Visit>
void for_each_level(std::span<const LimitUse> uses, Visit visit) {
  boost::container::small_vector<LimitCalendar*, 8> calendars;
  for (const LimitUse& use : uses) {
    if (std::ranges::find(calendars, use.calendar) == calendars.end()) calendars.push_back(use.calendar);
  }
  for (LimitCalendar* calendar : calendars) {
    boost::container::small_vector<std::pair<Time, std::int64_t>, 8> changes;
    for (const auto& [used, amount, interval] : uses) {
      if (used != calendar || interval.start >= interval.end) continue;
      changes.emplace_back(interval.start, amount);
      changes.emplace_back(interval.end, -amount);
    }
    std::sort(changes.begin(), changes.end());
    std::int64_t sum = 0;
    for (std::size_t index = 0; index + 1 < changes.size(); ++index) {
      sum += changes[index].second;
      const Interval stretch{changes[index].first, changes[index + 1].first};
      if (sum > 0 && stretch.start < stretch.end) visit(LimitUse{calendar, sum, stretch});
    }
  }
}

}  // namespace

void charge(std::span<const LimitUse> uses) {
  for (const auto& [calendar, amount, interval] : uses) calendar->use.add(interval, amount);
}

void refund(std::span<const LimitUse> uses) {
  for (const auto& [calendar, amount, interval] : uses) calendar->use.add(interval, -amount);
}

LimitFit check_fit_alone(std::span<const LimitUse> uses) {
  LimitFit fit;
  for_each_level(uses, [&](const LimitUse& level) {
    if (level.amount > level.calendar->capacity) fit = {level.calendar, true};
  });
  return fit;
}

LimitFit check_fit(std::span<const LimitUse> uses, Seconds horizon) {
  LimitFit fit = check_fit_alone(uses);
  for_each_level(uses, [&](const LimitUse& level) {
    if (!fit) return;
    const auto& [calendar, amount, interval] = level;
    const Time exceeded_at =
        calendar->use.first_above(calendar->capacity - amount, interval.start, after(interval.end, horizon));
    if (exceeded_at < interval.end) fit.exceeded = calendar;
    fit.slack = std::min(fit.slack, exceeded_at < never ? exceeded_at - interval.end : horizon);
  });
  return fit;
}

}  // namespace tutti::broker
