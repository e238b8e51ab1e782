// The settings from the broker's file that its decisions depend on.
#pragma once

#include <chrono>
#include <cstdint>

#include "broker/placement/policy.hpp"
#include "core/model/time.hpp"

namespace tutti::broker {

struct Timing {
  Millis heartbeat{1000};       // zero turns heartbeats off, for a simulated network that loses no frame
  Millis patience{1000};        // how long a cluster may take to answer before other jobs go ahead
  Seconds down_after{5};        // how long a cluster may be silent before it counts as down
  Seconds lost_after{60};       // how long a cluster may be silent before its running jobs are given up
  Seconds max_clock_offset{2};  // how far an agent's clock may be from the broker's
  Seconds lease{10};            // how long a hold lasts if no commit follows
  Seconds barrier_slack{10};    // the most that a start may be late
  Millis go_ahead{10};          // parts start this long after go, so that every agent can store it first
};

struct Bounds {
  std::int64_t unfinished_jobs = 1'000'000;
  std::int64_t unfinished_jobs_per_user = 200'000;
  std::int64_t open_requests_per_user = 1024;
  // In bytes of jobs' descriptions: those of a user's unfinished jobs, and those in the user's open requests.
  std::size_t unfinished_bytes_per_user = std::size_t{2} << 30;
  std::size_t open_bytes_per_user = std::size_t{32} << 20;
  // A finished job is forgotten once there are too many of them or they take too much memory, or once it is
  // too old.
  std::int64_t finished_jobs = 50'000;
  std::size_t finished_bytes = std::size_t{512} << 20;
  Seconds finished_age = std::chrono::days{30};

  std::int64_t members_split_at_once = 256;  // from an array; only tests change this
};

struct Settings {
  Policy policy;
  Timing timing;
  Bounds bounds;
  bool notifies = false;  // the daemon has a command to give notifications to
  // Another broker may take the store over, and the store may lose its last writes in a failover.
  bool shares_store = false;
  bool durable = true;   // replay turns this off, and the engine then produces no records to store
  bool explains = true;  // replay turns this off too, and clusters are then never asked why a job waits
  // To compare with, replay can have all of a job's placeholders sent at once, and given up together.
  bool times_placeholders = true;
};

}  // namespace tutti::broker
