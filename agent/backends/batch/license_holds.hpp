// Decides how many licences each of the agent's reservations holds.
//
// Slurm starts a job only if there are licences for it, for all running jobs and for every other reservation
// that it overlaps, even for those that follow each other. So a reservation holds none once its job runs, and
// holds fewer than it will need while more would keep an earlier job from starting.
#pragma once

#include <map>
#include <vector>

#include "agent/backends/part_id.hpp"
#include "core/model/task_request.hpp"
#include "core/model/time.hpp"

namespace tutti::agent {

// What the jobs of one reservation need, of those that have yet to start.
struct LicenseNeed {
  PartId reservation;
  Interval interval;  // of the reservation
  bool due = false;   // the jobs may start now
  Amounts licenses;
};

std::map<PartId, Amounts> license_holds(std::vector<LicenseNeed> needs, const Amounts& totals,
                                        const Amounts& in_use);

}  // namespace tutti::agent
