// The types for times, durations and intervals, and the values that stand for "no end".
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <string>

#include "core/model/fields.hpp"

namespace tutti {

using Seconds = std::chrono::seconds;
using Millis = std::chrono::milliseconds;
using Time = std::chrono::sys_seconds;          // Calendars count whole seconds.
using Instant = std::chrono::sys_time<Millis>;  // Clocks and timers are finer.

// Readers of input refuse times and durations past this, about the year 10000, so that a sum of
// a few cannot overflow.
inline constexpr Seconds longest_span{253'402'300'799};

// The duration and the end of something that has no end. Both convert to milliseconds without overflow.
inline constexpr Seconds forever{1LL << 50};
inline constexpr Time never{forever};

// Adds a duration to a time. The result is `never` if the time is `never` or the duration is `forever`.
constexpr Time after(Time time, Seconds span) {
  return time >= never || span >= forever ? never : time + span;
}

constexpr Time next_second(Instant now) { return std::chrono::ceil<Seconds>(now); }
constexpr Time this_second(Instant now) { return std::chrono::floor<Seconds>(now); }

// An interval includes its start and not its end.
struct Interval {
  Time start{};
  Time end = never;

  [[nodiscard]] constexpr Seconds length() const { return end >= never ? forever : end - start; }
  [[nodiscard]] constexpr bool overlaps(const Interval& other) const {
    return start < other.end && other.start < end;
  }
  bool operator==(const Interval&) const = default;
  TUTTI_FIELDS(start, end)
};

// The interval with that much more time on each side.
constexpr Interval padded(Interval interval, Seconds margin) {
  return {std::max(interval.start - margin, Time{}), after(interval.end, margin)};
}

// The date and the time of day in this host's time zone.
std::tm local_fields(Time time);

// For messages: "2027-01-05T08:00:00Z" and "1h30m".
std::string to_text(Time time);
std::string to_text(Seconds span);

}  // namespace tutti
