// Simulated time: a queue of events that jumps from each event to the next, so that nothing really waits.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "core/model/time.hpp"
#include "tests/testbed/violation.hpp"

namespace tutti::testbed {

// The time at which every testbed starts.
inline constexpr Time epoch{Seconds{1'800'000'000}};

class SimulatedClock {
 public:
  [[nodiscard]] Instant now() const { return now_; }
  void at(Instant when, std::function<void()> event) {
    events_.emplace(std::max(when, now_), std::move(event));
  }
  void after(Millis delay, std::function<void()> event) { at(now_ + delay, std::move(event)); }

  // Runs the events that are due by `end`, in order of time and then of scheduling. Returns true, without
  // moving on to `end`, as soon as `stop` holds.
  bool run_until(Instant end, const std::function<bool()>& stop = {}) {
    constexpr int max_events_per_instant = 5'000'000;
    for (int simultaneous = 0; !events_.empty() && events_.begin()->first <= end;) {
      if (stop && stop()) return true;
      auto event = events_.extract(events_.begin());
      simultaneous = std::exchange(now_, event.key()) == event.key() ? simultaneous + 1 : 0;
      if (simultaneous > max_events_per_instant)
        throw Violation("time has stopped: something wakes itself for ever");
      event.mapped()();
    }
    if (stop && stop()) return true;
    now_ = end;
    return false;
  }

 private:
  Instant now_ = epoch;
  std::multimap<Instant, std::function<void()>> events_;
};

}  // namespace tutti::testbed
