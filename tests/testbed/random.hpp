// The source of every random choice in the testbed, so that a run can be repeated from its seed.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace tutti::testbed {

// Gives the same numbers under every standard library, which the standard distributions do not.
class SeededRandom {
 public:
  explicit SeededRandom(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  // Both bounds are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  // Returns true `chance` times in 100. A chance of 0 draws no number.
  bool percent(std::int64_t chance) { return chance > 0 && between(0, 99) < chance; }

  template <class Range>
  auto& pick(Range& range) {
    return *std::next(std::begin(range), between(0, std::ssize(range) - 1));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tutti::testbed
