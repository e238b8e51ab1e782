#include "core/match/lane.hpp"

#include <algorithm>
#include <cassert>

namespace tutti::match {

void Lane::add(Interval interval, Mask bits) {
  const auto first = split_at(interval.start);
  const auto end = split_at(interval.end);
  for (auto step = first; step < end; ++step) {
    Mask carry = steps_[step].busy & bits;
    steps_[step].busy |= bits;
    for (std::size_t digit = 0; carry != 0; ++digit) {
      if (digit == surplus_.size()) surplus_.emplace_back(steps_.size());
      Mask& count = surplus_[digit][step];
      count ^= carry;
      carry &= ~count;
    }
  }
  join_if_unchanged(end);
  join_if_unchanged(first);
}

void Lane::remove(Interval interval, Mask bits) {
  const auto first = split_at(interval.start);
  const auto end = split_at(interval.end);
  for (auto step = first; step < end; ++step) {
    assert((steps_[step].busy & bits) == bits);
    Mask borrow = 0;
    for (const auto& digit : surplus_) borrow |= digit[step] & bits;
    steps_[step].busy ^= bits & ~borrow;
    for (std::size_t digit = 0; borrow != 0; ++digit) {
      Mask& count = surplus_[digit][step];
      count ^= borrow;
      borrow &= count;
    }
  }
  join_if_unchanged(end);
  join_if_unchanged(first);
  if (steps_.empty()) surplus_.clear();
}

std::size_t Lane::split_at(Time time) {
  const auto here = step_at(time);
  const bool inside = !steps_.empty() && steps_[here].from <= time;
  if (inside && steps_[here].from == time) return here;
  const auto position = inside ? here + 1 : 0;
  const auto offset = static_cast<std::ptrdiff_t>(position);
  steps_.insert(steps_.begin() + offset, {time, inside ? steps_[here].busy : 0});
  for (auto& digit : surplus_) digit.insert(digit.begin() + offset, inside ? digit[here] : 0);
  return position;
}

void Lane::join_if_unchanged(std::size_t step) {
  const auto same_count = [step](const auto& digit) { return digit[step] == digit[step - 1]; };
  const bool unchanged =
      step == 0 ? steps_[step].busy == 0
                : steps_[step].busy == steps_[step - 1].busy && std::ranges::all_of(surplus_, same_count);
  if (!unchanged) return;
  const auto offset = static_cast<std::ptrdiff_t>(step);
  steps_.erase(steps_.begin() + offset);
  for (auto& digit : surplus_) digit.erase(digit.begin() + offset);
}

}  // namespace tutti::match
