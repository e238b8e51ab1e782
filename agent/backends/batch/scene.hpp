// The latest survey of a site, and what can be read from it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/batch/epilog.hpp"
#include "agent/backends/batch/timetable.hpp"
#include "agent/backends/batch/wishes.hpp"

namespace tutti::agent {

class SiteSnapshot {
 public:
  // What the site's own load means for a reservation that is yet to be made.
  struct Clearance {
    bool taken = false;         // the site needs some of the nodes then
    bool wait = false;          // it cannot be made until a job that has ended is cleaned up
    Time opens{};               // as near to the party's own as the site allows
    bool over_own_job = false;  // one of the agent's is running on the nodes, and may be until after that
  };

  SiteSnapshot(const BatchSettings& settings, bool admission_ends_reservation)
      : settings_(settings), admission_ends_reservation_(admission_ends_reservation) {}

  void update(Survey survey, const Wishes& wishes, Time now);
  // One that was made since the survey. Until the next, it counts only as other bookings' neighbour.
  void add_new(Reservation reservation) { new_reservations_.push_back(std::move(reservation)); }

  [[nodiscard]] SiteView view() const;
  [[nodiscard]] const Survey& survey() const { return survey_; }
  [[nodiscard]] Seconds epilog() const;

  [[nodiscard]] const Reservation* reservation(const PartId& id) const;
  // Those that belong to the part, with any that are not over first.
  [[nodiscard]] std::vector<const NativeJob*> jobs_of(const PartId& id) const;

  [[nodiscard]] Clearance clearance_for(const ReservationGroup& party, BookingKey booking, Time start) const;
  // Other bookings' reservations that would overlap the party's, if it opened as early as it should.
  [[nodiscard]] std::vector<const Reservation*> neighbours_of(const ReservationGroup& party,
                                                              BookingKey booking) const;
  // Those of the party's nodes that are powered down, and must be woken now to be up for it.
  [[nodiscard]] Ranks due_to_wake(const ReservationGroup& party) const;

  // Ranks change as nodes come and go, so a node is found by its name. Those that are gone are left out.
  [[nodiscard]] Ranks ranks_of(const Grant& grant) const;
  [[nodiscard]] std::string hosts_of(const Ranks& ranks) const;
  // Those of the ranks that meet the part's constraints.
  [[nodiscard]] Ranks suiting(const BookedPart& part, Ranks ranks) const;
  // Says where a placeholder may and may not land.
  void confine(Submission& submission) const;

 private:
  void weigh_load(const Wishes& wishes);
  [[nodiscard]] Seconds cleanup_after(const Survey::Load& entry) const;

  BatchSettings settings_;
  bool admission_ends_reservation_;
  Survey survey_;
  std::vector<Reservation> new_reservations_;
  Time now_{};
  EpilogEstimate epilogs_;
  std::set<BookingKey> wanted_;
  std::multimap<PartId, const NativeJob*> jobs_;
  std::vector<Survey::Load> load_;  // that counts against bookings, with its epilog
  std::shared_ptr<const ResourceGraph> graph_;
};

}  // namespace tutti::agent
