#pragma once

#include <cstdint>

#include "broker/placement/policy.hpp"
#include "core/model/time.hpp"

namespace tutti::broker {

struct Timing {
  Millis heartbeat{1000};  // zero for none, where no frame can be lost
  Millis patience{1000};   // for an answer, before other jobs go ahead
  Seconds down_after{5};   // of silence
  Seconds lost_after{60};  // of silence, before a cluster's running jobs are given up
  Seconds max_clock_offset{2};
  Seconds lease{10};          // of a hold
  Seconds barrier_slack{10};  // the most that a start may be late
  Millis go_ahead{10};        // lets every agent store go before any part runs
};

struct Bounds {
  std::int64_t unfinished_jobs = 1'000'000;
  std::int64_t unfinished_jobs_per_user = 200'000;
  std::int64_t open_requests_per_user = 1024;
  std::int64_t finished_jobs = 50'000;  // retention, by number and by age
  Seconds finished_age = std::chrono::days{30};
};

struct Settings {
  Policy policy;
  Timing timing;
  Bounds bounds;
  bool durable = true;  // false to produce no records
};

}  // namespace tutti::broker
