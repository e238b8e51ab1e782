// Waits that give up, so that one stuck set does not stop the rest.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "core/model/time.hpp"

namespace tutti::test {

// A job that has not ended after this long counts as stuck.
inline constexpr Seconds job_patience{90};

inline bool comes_true(Seconds patience, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(Millis{500});
  }
  return true;
}

}  // namespace tutti::test
