// Finds the count at which a costly test changes its answer.
#pragma once

#include <algorithm>

namespace tutti {

// Returns the count nearest to `failing` that passes the test. `passing` is taken to pass and `failing` to
// fail, and either may be the larger. Only the counts between them are tested.
template <class Count, class Test>
Count bisect(Count passing, Count failing, Test passes) {
  while (true) {
    const auto [low, high] = std::minmax({passing, failing});
    if (high - low <= 1) return passing;
    const Count middle = low + (high - low) / 2;
    (passes(middle) ? passing : failing) = middle;
  }
}

}  // namespace tutti
