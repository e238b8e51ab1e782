// Records when each of 64 resources is busy. A calendar is made of these lanes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/search_budget.hpp"
#include "core/model/time.hpp"

namespace tutti::match {

// A step function from time to a mask of busy resources. The lane counts how often each resource was added,
// so intervals may overlap and be removed in any order.
class Lane {
 public:
  void add(Interval interval, Mask bits);
  void remove(Interval interval, Mask bits);  // the arguments must be those of an earlier add

  // Returns the resources among `bits` that are free throughout the interval. The work is taken from
  // `budget`, if there is one.
  [[nodiscard]] Mask free_through(Interval interval, Mask bits, SearchBudget* budget = nullptr) const {
    const auto first = step_at(interval.start);
    auto step = first;
    for (; bits != 0 && step < steps_.size() && steps_[step].from < interval.end; ++step)
      bits &= ~steps_[step].busy;
    spend(budget, step - first);
    return bits;
  }

  // The first time after `time` at which anything changes, or never.
  [[nodiscard]] Time next_change(Time time) const {
    const auto next = std::ranges::upper_bound(steps_, time, {}, &Step::from);
    return next == steps_.end() ? never : next->from;
  }

  // The resources in `bits` must be free through `interval`. Groups them by the whole idle gap around that
  // interval, cut to `bounds`, and calls `visit(gap, group)` for each group.
  template <class Visit>
  void each_idle_gap(Interval interval, Interval bounds, Mask bits, Visit visit,
                     SearchBudget* budget = nullptr) const;

 private:
  struct Step {
    Time from;
    Mask busy;
  };

  // Returns the step in force at `time`, or the first step if `time` is earlier than all. Tries near the last
  // result first, because a search through time mostly asks for that step or one soon after, and bisecting a
  // long lane misses the CPU's cache.
  [[nodiscard]] std::size_t step_at(Time time) const {
    constexpr std::size_t nearby = 8;
    const bool is_near = last_found_ + nearby < steps_.size() && steps_[last_found_].from <= time &&
                         time < steps_[last_found_ + nearby].from;
    std::size_t first = is_near ? last_found_ : 0;
    for (auto count = is_near ? nearby : steps_.size(); count > 1; count -= count / 2) {
      first += steps_[first + count / 2].from <= time ? count / 2 : 0;
    }
    return last_found_ = first;
  }
  // Counts one call of step_at(), and reading that many steps after it.
  void spend(SearchBudget* budget, std::size_t read) const {
    if (budget != nullptr) budget->spend(static_cast<Steps>(3 + std::bit_width(steps_.size()) + read));
  }
  std::size_t split_at(Time time);
  void join_if_unchanged(std::size_t step);

  std::vector<Step> steps_;  // nothing is busy before the first step, or from the last step on
  // How many times each busy resource was added beyond the first, as 64 binary counters side by side:
  // surplus_[digit][step] holds that digit of each resource's counter.
  std::vector<std::vector<Mask>> surplus_;
  mutable std::size_t last_found_ = 0;
};

template <class Visit>
void Lane::each_idle_gap(Interval interval, Interval bounds, Mask bits, Visit visit,
                         SearchBudget* budget) const {
  struct Beginning {
    Seconds::rep time;
    Mask bits;
  };
  std::array<Beginning, word_width> beginnings;
  std::size_t known = 0;
  const auto here = step_at(interval.start);

  Mask unplaced = bits;
  auto back = here;
  for (; unplaced != 0 && back > 0 && steps_[back].from > bounds.start; --back) {
    const Mask ending = unplaced & steps_[back - 1].busy;
    if (ending != 0) beginnings[known++] = {steps_[back].from.time_since_epoch().count(), ending};
    unplaced ^= ending;
  }
  if (unplaced != 0) beginnings[known++] = {bounds.start.time_since_epoch().count(), unplaced};

  const auto end_at = [&](Time end, Mask group) {
    bits ^= group;
    for (const auto* beginning = beginnings.data(); group != 0; group &= ~(beginning++)->bits) {
      if (const Mask both = group & beginning->bits)
        visit(Interval{Time{Seconds{beginning->time}}, end}, both);
    }
  };
  auto step = here;
  for (; bits != 0 && step < steps_.size() && steps_[step].from < bounds.end; ++step) {
    end_at(steps_[step].from, bits & steps_[step].busy);
  }
  end_at(bounds.end, bits);
  spend(budget, step - back);
}

}  // namespace tutti::match
