// When each of 64 resources is busy.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "core/match/bits.hpp"
#include "core/model/time.hpp"

namespace tutti::match {

// A step function from time to a mask. Claims are counted, so they may overlap and be removed in any order.
class Lane {
 public:
  void add(Interval interval, Mask bits);
  void remove(Interval interval, Mask bits);  // exactly as it was added

  // Those of `bits` that are busy at no moment of the interval.
  [[nodiscard]] Mask free_through(Interval interval, Mask bits) const {
    for (auto step = step_at(interval.start);
         bits != 0 && step < steps_.size() && steps_[step].from < interval.end; ++step) {
      bits &= ~steps_[step].busy;
    }
    return bits;
  }

  // Groups `bits`, which are free through `interval`, by the whole idle spell around it, cut to `bounds`.
  // Calls `visit(spell, group)` for each.
  template <class Visit>
  void each_idle_gap(Interval interval, Interval bounds, Mask bits, Visit visit) const;

 private:
  struct Step {
    Time from;
    Mask busy;
  };

  // The step in force at `time`, or the first if it is earlier than all. A search through time mostly asks
  // for the step that it last found or one soon after, and bisecting a long lane misses the cache.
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
  std::size_t split_at(Time time);
  void join_if_unchanged(std::size_t step);

  std::vector<Step> steps_;  // nothing is busy before the first, or from the last
  // By binary digit and then step: how many claims each busy resource has beyond its first.
  std::vector<std::vector<Mask>> surplus_;
  mutable std::size_t last_found_ = 0;
};

template <class Visit>
void Lane::each_idle_gap(Interval interval, Interval bounds, Mask bits, Visit visit) const {
  struct Beginning {
    Seconds::rep time;
    Mask bits;
  };
  std::array<Beginning, word_width> beginnings;
  std::size_t known = 0;
  const auto here = step_at(interval.start);

  Mask unplaced = bits;
  for (auto step = here; unplaced != 0 && step > 0 && steps_[step].from > bounds.start; --step) {
    const Mask ending = unplaced & steps_[step - 1].busy;
    if (ending != 0) beginnings[known++] = {steps_[step].from.time_since_epoch().count(), ending};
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
  for (auto step = here; bits != 0 && step < steps_.size() && steps_[step].from < bounds.end; ++step) {
    end_at(steps_[step].from, bits & steps_[step].busy);
  }
  end_at(bounds.end, bits);
}

}  // namespace tutti::match
