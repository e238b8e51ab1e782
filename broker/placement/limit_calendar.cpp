#include "broker/placement/limit_calendar.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

// A job's claims on one gauge may overlap. Their sum peaks where one starts, and holds until the next ends.
template <class Visit>
void for_each_level(std::span<const LimitUse> claims, Visit visit) {
  for (const LimitUse& claim : claims) {
    for (const Time time : {claim.interval.start, claim.interval.end}) {
      LimitUse level{claim.calendar, 0, {time}};
      for (const LimitUse& other : claims) {
        if (other.calendar != claim.calendar || time < other.interval.start || time >= other.interval.end)
          continue;
        level.amount += other.amount;
        level.interval.end = std::min(level.interval.end, other.interval.end);
      }
      if (level.amount > 0) visit(level);
    }
  }
}

}  // namespace

void charge(std::span<const LimitUse> claims) {
  for (const auto& [calendar, amount, interval] : claims) calendar->use.add(interval, amount);
}

void refund(std::span<const LimitUse> claims) {
  for (const auto& [calendar, amount, interval] : claims) calendar->use.add(interval, -amount);
}

LimitFit check_fit_alone(std::span<const LimitUse> claims) {
  LimitFit fit;
  for_each_level(claims, [&](const LimitUse& level) {
    if (level.amount > level.calendar->capacity) fit = {level.calendar, true};
  });
  return fit;
}

LimitFit check_fit(std::span<const LimitUse> claims, Seconds horizon) {
  LimitFit fit = check_fit_alone(claims);
  for_each_level(claims, [&](const LimitUse& level) {
    if (!fit) return;
    const auto& [calendar, amount, interval] = level;
    const Time exceeded =
        calendar->use.first_above(calendar->capacity - amount, interval.start, after(interval.end, horizon));
    if (exceeded < interval.end) fit.exceeded = calendar;
    fit.slack = std::min(fit.slack, exceeded < never ? exceeded - interval.end : horizon);
  });
  return fit;
}

}  // namespace tutti::broker
