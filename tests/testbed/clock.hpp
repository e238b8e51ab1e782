#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/model/time.hpp"

namespace tutti::testbed {

// The promise, or something else that must always hold, does not.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr Time epoch{Seconds{1'800'000'000}};

class Clock {
 public:
  [[nodiscard]] Instant now() const { return now_; }
  void at(Instant when, std::function<void()> event) {
    events_.emplace(std::max(when, now_), std::move(event));
  }
  void after(Millis delay, std::function<void()> event) { at(now_ + delay, std::move(event)); }

  // Returns whether it stopped early.
  bool run_until(Instant end, const std::function<bool()>& stop = {}) {
    constexpr int most_at_once = 5'000'000;
    for (int at_once = 0; !events_.empty() && events_.begin()->first <= end;) {
      if (stop && stop()) return true;
      auto event = events_.extract(events_.begin());
      at_once = std::exchange(now_, event.key()) == event.key() ? at_once + 1 : 0;
      if (at_once > most_at_once) throw Violation("time has stopped: something wakes itself for ever");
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

// Gives the same numbers under every standard library, which the standard distributions do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool percent(std::int64_t chance) { return chance > 0 && between(0, 99) < chance; }

  template <class Range>
  auto& pick(Range& range) {
    return *std::next(std::begin(range), between(0, std::ssize(range) - 1));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tutti::testbed
