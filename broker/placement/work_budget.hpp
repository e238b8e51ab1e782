// Bounds a piece of work by counting its steps, since the broker's decisions read no clock.
#pragma once

#include <cstdint>

namespace tutti::broker {

// A step is about the cost of one look-up in a small table, which is some 10 ns.
class WorkBudget {
 public:
  explicit WorkBudget(std::int64_t allowance) : allowance_(allowance) {}

  template <class Count>
  void spend(Count steps) {
    spent_ += static_cast<std::int64_t>(steps);
  }
  [[nodiscard]] std::int64_t spent() const { return spent_; }
  [[nodiscard]] std::int64_t left() const { return is_spent() ? 0 : allowance_ - spent_; }
  [[nodiscard]] bool is_spent() const { return spent_ >= allowance_; }
  void renew() { spent_ = 0; }

 private:
  std::int64_t allowance_;
  std::int64_t spent_ = 0;
};

// What each kind of work that can wait may take in one step of the engine: searches, looking at the pending
// jobs, and following up jobs that depend on others. The rest is done in the next step.
inline constexpr std::int64_t steps_at_a_stretch = 1'500'000;

}  // namespace tutti::broker
