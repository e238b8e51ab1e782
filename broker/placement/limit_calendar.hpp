// A limit as a calendar, so that reservations obey it as running jobs do.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/model/usage_timeline.hpp"
#include "core/protocol/reason_code.hpp"

namespace tutti::broker {

struct LimitCalendar {
  std::int64_t capacity = 0;
  ReasonCode code{};
  std::string name;  // "the limit of the bank geology, nodes = 4"
  UsageTimeline use;
};

struct LimitUse {
  LimitCalendar* calendar = nullptr;
  std::int64_t amount = 0;
  Interval interval;

  bool operator==(const LimitUse&) const = default;
};

void charge(std::span<const LimitUse> uses);
void refund(std::span<const LimitUse> uses);

struct LimitFit {
  const LimitCalendar* exceeded = nullptr;  // set if the claims do not fit
  bool permanent = false;                   // they would not even alone
  Seconds slack = forever;                  // how much later they could all end

  explicit operator bool() const { return exceeded == nullptr; }
};

// Would one job's claims fit beside those charged? Slack is sought no further than `horizon`.
LimitFit check_fit(std::span<const LimitUse> uses, Seconds horizon = Seconds{0});

LimitFit check_fit_alone(std::span<const LimitUse> uses);

}  // namespace tutti::broker
