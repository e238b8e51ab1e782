// Cancels the jobs and deletes the reservations that this agent made in the batch system and no longer wants.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/batch/booking_schedule.hpp"
#include "agent/backends/site_marks.hpp"

namespace tutti::agent {

class GarbageCollector {
 public:
  GarbageCollector(BatchSystem& batch_system, const SiteMarks& marks);

  // Records on disk that the desired parts may get a job or a reservation. Returns every part
  // that may have one, sorted.
  std::vector<PartId> mark(const DesiredState& desired_state);

  // Removes the agent's jobs and reservations that are not among those wanted. Returns whether it
  // changed anything at the site.
  bool collect(const SiteState& site, const std::set<PartId>& wanted_jobs,
               const std::set<PartId>& wanted_reservations, Time now);

  // Whether the last collect() left nothing behind, and whether something that it left is on the group's
  // nodes during the group's time.
  [[nodiscard]] bool is_clean() const { return leftovers_.empty(); }
  [[nodiscard]] bool has_leftover_on(const ReservationGroup& group) const;

 private:
  bool cancel_unwanted_jobs(const SiteState& site, const std::set<PartId>& wanted, Time now);

  struct MarkedPart {
    Time last_seen = never;  // when the part was last wanted, or last seen at the site
    Time unwanted_since = never;
  };

  BatchSystem& batch_system_;
  const SiteMarks& stored_marks_;
  std::map<PartId, MarkedPart> marks_;
  std::vector<NativeReservation> leftovers_;  // a job is entered here by its nodes and its time
};

}  // namespace tutti::agent
