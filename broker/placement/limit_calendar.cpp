#include "broker/placement/limit_calendar.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

// A job's uses of one limit may overlap, and their sum changes only where a use starts or ends. Calls `visit`
// with the sum at each such time, as a use that lasts until the first of the summed uses ends.
template <class Visit>
void for_each_level(std::span<const LimitUse> uses, Visit visit) {
  for (const LimitUse& use : uses) {
    for (const Time time : {use.interval.start, use.interval.end}) {
      LimitUse level{use.calendar, 0, {time}};
      for (const LimitUse& other : uses) {
        if (other.calendar != use.calendar || time < other.interval.start || time >= other.interval.end)
          continue;
        level.amount += other.amount;
        level.interval.end = std::min(level.interval.end, other.interval.end);
      }
      if (level.amount > 0) visit(level);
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
