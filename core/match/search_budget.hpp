// Counts the work that searches do, and stops one that has done too much. Work is counted in steps rather
// than timed, so that the same search stops at the same place on every machine. A step is about a nanosecond
// or two of an optimised build.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <limits>
#include <utility>

namespace tutti {

using Steps = std::int64_t;

// What the commonest operations count for.
inline constexpr Steps steps_to_allocate = 20;  // memory, and to free it
inline constexpr Steps steps_to_look_up = 10;   // in a map, or to compare two strings

class BudgetExhausted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "a search ran out of its budget"; }
};

// There is no limit except within a call of finishes().
class SearchBudget {
 public:
  // Counts work. If that would pass the limit, it uses up what is left and throws BudgetExhausted. Call this
  // before any large piece of work, rather than after.
  void spend(Steps steps) {
    spent_ += steps;
    if (spent_ <= limit_) [[likely]]
      return;
    spent_ = limit_;
    throw BudgetExhausted();
  }

  // Runs `search`, and returns false if it had to be stopped for taking more than `most` steps. Calls may be
  // nested, and the limit of the outer call then holds too.
  template <class Search>
  bool finishes(Steps most, Search search) {
    const ScopedLimit limit(*this, most);
    try {
      search();
      return true;
    } catch (const BudgetExhausted&) {
      ++exhaustions_;
      return false;
    }
  }

  [[nodiscard]] Steps left() const { return limit_ - spent_; }

  // These two count from the budget's creation.
  [[nodiscard]] Steps spent() const { return spent_; }
  [[nodiscard]] std::int64_t exhaustions() const { return exhaustions_; }

 private:
  class ScopedLimit {
   public:
    ScopedLimit(SearchBudget& budget, Steps most)
        : budget_(budget),
          outer_(std::exchange(budget.limit_, budget.spent_ + std::min(most, budget.left()))) {}
    ScopedLimit(const ScopedLimit&) = delete;
    ScopedLimit& operator=(const ScopedLimit&) = delete;
    ~ScopedLimit() { budget_.limit_ = outer_; }

   private:
    SearchBudget& budget_;
    Steps outer_;
  };

  Steps spent_ = 0;
  Steps limit_ = std::numeric_limits<Steps>::max();
  std::int64_t exhaustions_ = 0;
};

}  // namespace tutti
