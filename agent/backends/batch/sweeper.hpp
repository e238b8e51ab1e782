// Takes out of a site's scheduler whatever this agent put there and no longer wants.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "agent/backends/batch/timetable.hpp"

namespace tutti::agent {

class Sweeper {
 public:
  Sweeper(BatchSystem& scheduler, const Spool& spool);

  // Notes on disk that these parts may get something at the site. Returns all that may have something.
  std::vector<PartId> mark(const Wishes& wishes);

  // Returns whether it changed anything.
  bool sweep(const Survey& survey, const std::set<PartId>& wanted_jobs,
             const std::set<PartId>& wanted_reservations, Time now);

  // Both are about what the last sweep had to leave.
  [[nodiscard]] bool is_clean() const { return leftovers_.empty(); }
  [[nodiscard]] bool is_in_the_way(const ReservationGroup& party) const;

 private:
  bool sweep_jobs(const Survey& survey, const std::set<PartId>& wanted, Time now);

  struct Mark {
    Time last_seen = never;  // wanted, or at the site
    Time unwanted_since = never;
  };

  BatchSystem& scheduler_;
  const Spool& spool_;
  std::map<PartId, Mark> marks_;
  std::vector<Reservation> leftovers_;  // jobs too
};

}  // namespace tutti::agent
