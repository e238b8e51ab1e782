#pragma once

#include <chrono>
#include <string>

#include "core/model/fields.hpp"

namespace tutti {

using Seconds = std::chrono::seconds;
using Millis = std::chrono::milliseconds;
using Time = std::chrono::sys_seconds;          // Calendars count whole seconds.
using Instant = std::chrono::sys_time<Millis>;  // Clocks and timers are finer.

// Readers refuse times and durations past this, about the year 10000, so no sum of a few can wrap.
inline constexpr Seconds longest_span{253'402'300'799};

// The end of what has no end. It converts to an Instant without wrapping.
inline constexpr Seconds forever{1LL << 50};
inline constexpr Time never{forever};

// Adds, keeping `never` and `forever` what they are.
constexpr Time after(Time time, Seconds span) {
  return time >= never || span >= forever ? never : time + span;
}

constexpr Time next_second(Instant now) { return std::chrono::ceil<Seconds>(now); }
constexpr Time this_second(Instant now) { return std::chrono::floor<Seconds>(now); }

// Half-open.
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

// For messages: "2027-01-05T08:00:00Z" and "1h30m".
std::string to_text(Time time);
std::string to_text(Seconds span);

}  // namespace tutti
