// How the batch back end holds nodes at its site, and how much time it allows around each part.
#pragma once

#include <optional>

#include "core/model/time.hpp"

namespace tutti::agent {

// How much longer than its part a batch job needs its nodes.
struct JobOverhead {
  Seconds early{0};   // before the part, for the shepherd to be at the barrier in time
  Seconds grace{30};  // after the part, for its processes to stop
  Seconds slack{0};   // for a part that starts late, and for a time limit that is rounded up

  // From a part's end to the end of its reservation. It includes `early`, because a job that starts only just
  // in time has that much of its time limit left over, and the whole limit must fit into the reservation.
  [[nodiscard]] Seconds late() const { return early + grace + slack; }
};

struct BatchSettings {
  bool reserve = true;   // false for placeholders, which wait in the site's queue
  bool granted = false;  // the reservations are the site's, and the agent makes none
  JobOverhead overhead;
  Seconds idle_limit{120};  // how long a placeholder may wait at the barrier
  Seconds poll_interval{5};
  bool respect_plans = true;           // keep clear of what the site's backfill has planned for pending jobs
  std::optional<Seconds> epilog_time;  // replaces the estimate from observed epilogs

  [[nodiscard]] bool makes_reservations() const { return reserve && !granted; }

  // How much longer than its part a batch job's time limit is.
  [[nodiscard]] Seconds limit_overhead() const {
    return overhead.grace + (reserve ? overhead.early : idle_limit);
  }
};

}  // namespace tutti::agent
