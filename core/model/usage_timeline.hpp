// A step function of time, for keeping count of bookings against a limit.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/model/window.hpp"

namespace tutti {

// How much of something countable is booked at each time: a bank's nodes, a link's bandwidth.
class UsageTimeline {
 public:
  // Raises the level throughout the interval. A negative amount takes back an earlier one.
  void add(Interval interval, std::int64_t amount);

  [[nodiscard]] bool empty() const { return levels_.empty(); }
  [[nodiscard]] std::int64_t level_at(Time time) const;

  // The first time from `from` at which the level is above `ceiling`, or never.
  // Looks no further than `until`.
  [[nodiscard]] Time first_above(std::int64_t ceiling, Time from, Time until = never) const;

  // The first time after `from` at which the level falls, or never.
  [[nodiscard]] Time next_decrease(Time from) const;

  // Every maximal interval from `from` on through which the level is at most `ceiling`.
  [[nodiscard]] std::vector<Window> windows_at_most(std::int64_t ceiling, Time from) const;

 private:
  // Each level holds until the time of the next. Before the first, the level is zero.
  using Levels = std::map<Time, std::int64_t>;

  Levels::iterator split_at(Time time);
  void merge_at(Levels::iterator step);

  Levels levels_;
};

}  // namespace tutti
