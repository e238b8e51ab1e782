// A limit and its use over time, so that jobs planned for the future obey the limit just as running jobs do.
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
  std::string name;  // for messages: "the limit of the bank geology, nodes = 4"
  UsageTimeline use;
};

// How much a job counts against one limit, and when.
struct LimitUse {
  LimitCalendar* calendar = nullptr;
  std::int64_t amount = 0;
  Interval interval;

  bool operator==(const LimitUse&) const = default;
};

// These add uses to their calendars, and take them out again.
void charge(std::span<const LimitUse> uses);
void refund(std::span<const LimitUse> uses);

// Whether a job's uses fit within their limits. It converts to true if they do.
struct LimitFit {
  const LimitCalendar* exceeded = nullptr;  // a limit that the uses would exceed, if any
  bool permanent = false;                   // they would exceed it even with no other job
  Seconds slack = forever;                  // how much later the uses could all end and still fit

  explicit operator bool() const { return exceeded == nullptr; }
};

// Would one job's uses fit beside those that are charged already? Slack is measured only up to `horizon`.
LimitFit check_fit(std::span<const LimitUse> uses, Seconds horizon = Seconds{0});

// Would one job's uses fit if nothing else were charged?
LimitFit check_fit_alone(std::span<const LimitUse> uses);

}  // namespace tutti::broker
