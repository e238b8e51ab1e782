// Lets a shepherd wait for its own signals, its descriptors and the clock at once.
#pragma once

#include <vector>

#include "core/model/time.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

Instant time_now();

class EventWaiter {
 public:
  // Blocks the signals that a site sends to a whole job, such as SIGUSR1: they are for the command.
  EventWaiter();

  // Sleeps until then, but a second at most, or until a signal comes or a descriptor can be read.
  void wait(Instant until, const std::vector<int>& descriptors);

  // Whether SIGTERM or SIGHUP has come.
  [[nodiscard]] bool terminated() const { return terminated_; }

 private:
  Descriptor signals_;
  bool terminated_ = false;
};

}  // namespace tutti::agent
