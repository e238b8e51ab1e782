// Remembers stretches of time in which demands of whole nodes found no start, in a calendar that only fills
// up. A demand that is as large and as long finds none there either, so its search can skip them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::broker {

class StartBounds {
 public:
  // The first start from `from` on that is not known to be impossible.
  [[nodiscard]] Time first_possible(std::int64_t nodes, Seconds length, Time from) const {
    Time first = from;
    for (const Bound& bound : bounds_) {
      if (bound.nodes <= nodes && bound.length <= length && bound.starts.start <= from)
        first = std::max(first, bound.starts.end);
    }
    return first;
  }

  void note_impossible(std::int64_t nodes, Seconds length, Interval starts) {
    constexpr std::size_t most_bounds = 512;
    if (first_possible(nodes, length, starts.start) >= starts.end) return;
    std::erase_if(bounds_, [&](const Bound& old) {
      return nodes <= old.nodes && length <= old.length && starts.start <= old.starts.start &&
             starts.end >= old.starts.end;
    });
    if (bounds_.size() == most_bounds) bounds_.erase(bounds_.begin());
    bounds_.push_back({nodes, length, starts});
  }

 private:
  struct Bound {
    std::int64_t nodes = 0;
    Seconds length{0};
    Interval starts;
  };

  std::vector<Bound> bounds_;
};

}  // namespace tutti::broker
