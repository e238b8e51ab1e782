#include "broker/placement/usage.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

namespace tutti::broker {
namespace {

using std::chrono::hours;

// The node-seconds, core-seconds and GPU-seconds of the part of `interval` that lies in `within`.
Size seconds_within(const Size& size, Interval interval, Interval within) {
  const auto seconds = (std::min(interval.end, within.end) - std::max(interval.start, within.start)).count();
  return seconds > 0 ? Size{size.nodes * seconds, size.cores * seconds, size.gpus * seconds} : Size{};
}

double decay(Seconds age, Seconds half_life) {
  return std::exp2(-static_cast<double>(age.count()) / static_cast<double>(half_life.count()));
}

}  // namespace

Interval whole_hours(Interval period) {
  return {std::chrono::floor<hours>(period.start),
          period.end >= never ? never : Time{std::chrono::ceil<hours>(period.end)}};
}

// What the use of one node through the interval counts for at `now`, which is the integral of the decay.
double UsageHistory::decayed_seconds(const Interval& interval, Time now) const {
  return static_cast<double>(half_life_.count()) / std::numbers::ln2 *
         (decay(now - interval.end, half_life_) - decay(now - interval.start, half_life_));
}

void UsageHistory::add(const UsageSpan& span) {
  UsageKey key{whole_hours(span.interval).start, span.bank, span.user, span.cluster};
  for (; key.hour < span.interval.end; key.hour += hours{1}) {
    hours_[key] += seconds_within(span.size, span.interval, {key.hour, key.hour + hours{1}});
    changed_.insert(key);
  }
  auto& [node_seconds, as_of] = banks_[span.bank];
  const Time now = std::max(as_of, span.interval.end);
  node_seconds = node_seconds * decay(now - as_of, half_life_) +
                 static_cast<double>(span.size.nodes) * decayed_seconds(span.interval, now);
  as_of = now;
}

void UsageHistory::set_half_life(Seconds half_life, Time now) {
  half_life_ = std::max(half_life, Seconds{1});
  banks_.clear();
  for (const auto& [key, seconds] : hours_) {
    const Interval hour{std::min(key.hour, now - Seconds{1}), std::min(key.hour + hours{1}, now)};
    const double nodes = static_cast<double>(seconds.nodes) / static_cast<double>(hour.length().count());
    banks_[key.bank] = {banks_[key.bank].node_seconds + nodes * decayed_seconds(hour, now), now};
  }
}

std::map<std::string, double> UsageHistory::decayed_by_bank(const std::vector<UsageSpan>& running,
                                                            Time now) const {
  std::map<std::string, double> decayed_by_bank;
  for (const auto& [bank, used] : banks_) {
    decayed_by_bank[bank] = used.node_seconds * decay(std::max(now - used.as_of, Seconds{0}), half_life_);
  }
  for (const UsageSpan& span : running)
    decayed_by_bank[span.bank] += static_cast<double>(span.size.nodes) * decayed_seconds(span.interval, now);
  return decayed_by_bank;
}

std::vector<UsageView> UsageHistory::report(const std::vector<UsageSpan>& running, Interval period) const {
  std::map<std::tuple<std::string, std::string, std::string>, Size> sums;
  for (auto used = hours_.lower_bound({period.start}); used != hours_.end() && used->first.hour < period.end;
       ++used) {
    sums[{used->first.bank, used->first.user, used->first.cluster}] += used->second;
  }
  for (const UsageSpan& span : running) {
    if (span.interval.overlaps(period))
      sums[{span.bank, span.user, span.cluster}] += seconds_within(span.size, span.interval, period);
  }
  std::vector<UsageView> rows;
  rows.reserve(sums.size());
  for (const auto& [who, seconds] : sums) rows.push_back({get<0>(who), get<1>(who), get<2>(who), seconds});
  return rows;
}

std::vector<std::pair<UsageKey, Size>> UsageHistory::take_changes(Time now) {
  std::vector<std::pair<UsageKey, Size>> changes;
  for (const UsageKey& key : std::exchange(changed_, {})) changes.emplace_back(key, hours_.at(key));
  while (!hours_.empty() && hours_.begin()->first.hour + kept_for < now) {
    changes.emplace_back(std::move(hours_.extract(hours_.begin()).key()), Size{});
  }
  return changes;
}

}  // namespace tutti::broker
