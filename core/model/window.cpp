#include "core/model/window.hpp"

#include <algorithm>

namespace tutti {

std::optional<Window> longest_of(std::span<const Window> windows) {
  if (windows.empty()) return std::nullopt;
  return *std::ranges::max_element(windows, {}, &Window::length);
}

std::vector<Window> intersect(std::span<const Window> left, std::span<const Window> right, Seconds duration) {
  std::vector<Window> common;
  Time left_end = Time::min();
  Time right_end = Time::min();
  while (!left.empty() || !right.empty()) {
    const Time start = std::min(left.empty() ? never : left[0].start, right.empty() ? never : right[0].start);
    for (; !left.empty() && left[0].start == start; left = left.subspan(1)) left_end = left[0].end;
    for (; !right.empty() && right[0].start == start; right = right.subspan(1)) right_end = right[0].end;
    const Time end = std::min(left_end, right_end);
    if (after(start, duration) <= end && (common.empty() || end > common.back().end)) {
      common.push_back({start, end});
    }
  }
  return common;
}

}  // namespace tutti
