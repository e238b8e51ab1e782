#include "broker/schedule/gauge.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

// A job's claims on one gauge may overlap. Their sum peaks where one starts, and holds until the next ends.
template <class Visit>
void for_each_level(std::span<const Claim> claims, Visit visit) {
  for (const Claim& claim : claims) {
    for (const Time time : {claim.interval.start, claim.interval.end}) {
      Claim level{claim.gauge, 0, {time}};
      for (const Claim& other : claims) {
        if (other.gauge != claim.gauge || time < other.interval.start || time >= other.interval.end) continue;
        level.amount += other.amount;
        level.interval.end = std::min(level.interval.end, other.interval.end);
      }
      if (level.amount > 0) visit(level);
    }
  }
}

}  // namespace

void charge(std::span<const Claim> claims) {
  for (const auto& [gauge, amount, interval] : claims) gauge->use.add(interval, amount);
}

void refund(std::span<const Claim> claims) {
  for (const auto& [gauge, amount, interval] : claims) gauge->use.add(interval, -amount);
}

Fit fit_alone(std::span<const Claim> claims) {
  Fit fit;
  for_each_level(claims, [&](const Claim& level) {
    if (level.amount > level.gauge->capacity) fit = {level.gauge, true};
  });
  return fit;
}

Fit fit_of(std::span<const Claim> claims, Seconds horizon) {
  Fit fit = fit_alone(claims);
  for_each_level(claims, [&](const Claim& level) {
    if (!fit) return;
    const auto& [gauge, amount, interval] = level;
    const Time full =
        gauge->use.first_above(gauge->capacity - amount, interval.start, after(interval.end, horizon));
    if (full < interval.end) fit.full = gauge;
    fit.slack = std::min(fit.slack, full < never ? full - interval.end : horizon);
  });
  return fit;
}

}  // namespace tutti::broker
