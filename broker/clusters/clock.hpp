// The broker's decisions read no real clock. The engine sets this one to the time of each event.
#pragma once

#include "core/model/time.hpp"

namespace tutti::broker {

class Clock {
 public:
  [[nodiscard]] Instant now() const { return now_; }
  void set(Instant now) { now_ = now; }

 private:
  Instant now_{};
};

}  // namespace tutti::broker
