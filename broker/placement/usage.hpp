// The record of what jobs have used: totals by the hour for reports, and decayed totals by bank for fair
// share.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/model/size.hpp"
#include "core/model/time.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

struct UsageKey {
  Time hour{};
  std::string bank;
  std::string user;
  std::string cluster;

  auto operator<=>(const UsageKey&) const = default;
  TUTTI_FIELDS(hour, bank, user, cluster)
};

// A part's resources through the time that it ran.
struct UsageSpan {
  std::string bank;
  std::string user;
  std::string cluster;
  Size size;
  Interval interval;
};

class UsageHistory {
 public:
  static constexpr Seconds kept_for = std::chrono::days{800};

  void restore(const UsageKey& key, const Size& seconds) { hours_[key] = seconds; }
  void add(const UsageSpan& span);

  // Sets the half-life, and works the decayed totals out again from the hourly ones.
  void set_half_life(Seconds half_life, Time now);

  // The first of these gives each bank's decayed node-seconds, and the second the usage in a period of whole
  // hours. Both add the spans in `running`, which have not been recorded yet.
  [[nodiscard]] std::map<std::string, double> decayed_by_bank(const std::vector<UsageSpan>& running,
                                                              Time now) const;
  [[nodiscard]] std::vector<UsageView> report(const std::vector<UsageSpan>& running, Interval period) const;

  // Returns the hourly totals that changed since the last call, for the store. A total that is older than
  // `kept_for` is dropped, and returned with a size of zero.
  std::vector<std::pair<UsageKey, Size>> take_changes(Time now);

 private:
  [[nodiscard]] double decayed_seconds(const Interval& interval, Time now) const;

  struct Decayed {
    double node_seconds = 0;
    Time as_of{};
  };

  std::map<UsageKey, Size> hours_;
  std::set<UsageKey> changed_;
  std::map<std::string, Decayed> banks_;
  Seconds half_life_{1};
};

// Widens a period so that it begins and ends on the hour.
Interval whole_hours(Interval period);

}  // namespace tutti::broker
