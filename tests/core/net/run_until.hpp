#pragma once

#include <functional>
#include <stdexcept>

#include "core/net/loop.hpp"

namespace tutti::net {

// Runs the loop, and tests the condition at each interval. Throws if it is still false after 30 s.
inline void run_until(EventLoop& loop, const std::function<bool()>& condition, Millis interval) {
  Timer pause(loop, [&loop] { loop.stop(); });
  for (const Instant deadline = wall_clock() + Seconds{30}; !condition();) {
    if (wall_clock() > deadline) throw std::runtime_error("gave up waiting");
    pause.set_after(interval);
    loop.run();
  }
}

}  // namespace tutti::net
