// Estimates how long to allow for a site's epilog or housekeeping, from how long it has been seen to take.
#pragma once

#include <deque>

#include "agent/backends/batch/site_state.hpp"

namespace tutti::agent {

class EpilogEstimate {
 public:
  void observe(EpilogSample sample);
  [[nodiscard]] Seconds allowance() const;

 private:
  std::deque<Seconds> recent_;
};

}  // namespace tutti::agent
