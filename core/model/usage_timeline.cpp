#include "core/model/usage_timeline.hpp"

#include <iterator>

namespace tutti {

void UsageTimeline::add(Interval interval, std::int64_t amount) {
  if (amount == 0 || interval.start >= interval.end) return;
  const auto first = split_at(interval.start);
  const auto last = split_at(interval.end);
  for (auto step = first; step != last; ++step) step->second += amount;
  merge_at(last);
  merge_at(first);
}

std::int64_t UsageTimeline::level_at(Time time) const {
  const auto next = levels_.upper_bound(time);
  return next == levels_.begin() ? 0 : std::prev(next)->second;
}

Time UsageTimeline::first_above(std::int64_t ceiling, Time from, Time until) const {
  if (level_at(from) > ceiling) return from;
  for (auto step = levels_.upper_bound(from); step != levels_.end() && step->first < until; ++step) {
    if (step->second > ceiling) return step->first;
  }
  return never;
}

Time UsageTimeline::next_decrease(Time from) const {
  auto level = level_at(from);
  for (auto step = levels_.upper_bound(from); step != levels_.end(); level = step++->second) {
    if (step->second < level) return step->first;
  }
  return never;
}

std::vector<Window> UsageTimeline::windows_at_most(std::int64_t ceiling, Time from) const {
  std::vector<Window> windows;
  bool within = level_at(from) <= ceiling;
  if (within) windows.push_back({from});
  for (auto step = levels_.upper_bound(from); step != levels_.end() && step->first < never; ++step) {
    if (within == (step->second <= ceiling)) continue;
    within = !within;
    if (within) {
      windows.push_back({step->first});
    } else {
      windows.back().end = step->first;
    }
  }
  return windows;
}

UsageTimeline::Levels::iterator UsageTimeline::split_at(Time time) {
  return levels_.try_emplace(time, level_at(time)).first;
}

void UsageTimeline::merge_at(Levels::iterator step) {
  const auto before = step == levels_.begin() ? 0 : std::prev(step)->second;
  if (step->second == before) levels_.erase(step);
}

}  // namespace tutti
