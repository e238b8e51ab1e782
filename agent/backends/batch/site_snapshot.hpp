// The latest state of a site as the reconciler sees it. It answers questions about nodes, load and the
// agent's own jobs, and builds the view for the ledger.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/batch/booking_schedule.hpp"
#include "agent/backends/batch/desired_state.hpp"
#include "agent/backends/batch/epilog_estimate.hpp"

namespace tutti::agent {

class SiteSnapshot {
 public:
  // What the site's own load means for a reservation that is yet to be made.
  struct ReservationCheck {
    bool taken = false;      // the site needs some of the nodes then
    bool wait = false;       // the reservation must wait until a job that has ended is cleaned up
    Time opens{};            // as near to the group's `opens` as the site allows
    bool over_jobs = false;  // as in NativeReservation
  };

  SiteSnapshot(const BatchSettings& settings, ReservationKind kind) : settings_(settings), kind_(kind) {}

  void update(SiteState site, const DesiredState& desired_state, Time now);
  // Notes a reservation that was made since the last read. Until the next read, only neighbours_of() sees it.
  void add_new(NativeReservation reservation) { new_reservations_.push_back(std::move(reservation)); }

  [[nodiscard]] SiteView view() const;
  [[nodiscard]] const SiteState& site() const { return site_; }
  [[nodiscard]] Seconds epilog() const;

  // While a partial reservation is being replaced there are two, and the first function gives the new one.
  [[nodiscard]] const NativeReservation* reservation(const PartId& id) const;
  [[nodiscard]] const NativeReservation* partial_reservation(const PartId& id) const;
  // The part's jobs, those that are not over first. There can be several after a submission has timed out.
  [[nodiscard]] std::vector<const NativeJob*> jobs_of(const PartId& id) const;

  [[nodiscard]] ReservationCheck check_reservation(const ReservationGroup& group, BookingKey booking,
                                                   Time start) const;
  // Other bookings' reservations that would overlap the group's, if it opened as early as it should.
  [[nodiscard]] std::vector<const NativeReservation*> neighbours_of(const ReservationGroup& group,
                                                                    BookingKey booking) const;
  // The group's nodes that are powered down, and must be woken now to be up in time.
  [[nodiscard]] Ranks due_to_wake(const ReservationGroup& group) const;

  // Ranks change as nodes come and go, so a node is found by its name. Nodes that are gone are left out.
  [[nodiscard]] Ranks ranks_of(const Grant& grant) const;
  [[nodiscard]] std::string hosts_of(const Ranks& ranks) const;
  // The ranks among these whose nodes meet the part's constraints.
  [[nodiscard]] Ranks matching_ranks(const BookedPart& part, Ranks ranks) const;
  [[nodiscard]] Ranks all_ranks() const;

  // Keeps the job to these nodes, and off all others.
  void restrict(BatchSubmission& submission, const Ranks& allowed) const;

 private:
  void disown_forged_reservations(const DesiredState& desired_state);
  void filter_load(const DesiredState& desired_state);
  [[nodiscard]] Seconds extra_spacing() const;
  [[nodiscard]] Seconds cleanup_after(const SiteState::Load& entry) const;

  BatchSettings settings_;
  ReservationKind kind_;
  SiteState site_;
  std::vector<NativeReservation> new_reservations_;
  Time now_{};
  EpilogEstimate epilogs_;
  std::set<BookingKey> wanted_;
  std::multimap<PartId, const NativeJob*> jobs_;
  std::vector<SiteState::Load> load_;  // the load that bookings must avoid, with epilogs added
  std::shared_ptr<const ResourceGraph> graph_;
};

}  // namespace tutti::agent
