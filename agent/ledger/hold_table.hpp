// The agent's half of the two-phase commit. A hold keeps resources under a lease, and a commit turns the hold
// into a booking.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/model/timers.hpp"
#include "core/protocol/booking.hpp"

namespace tutti::agent {

// Holds are never stored. A restart or a new session drops them, and a commit that finds no hold is matched
// again from its own request.
class HoldTable {
 public:
  HoldTable(const LedgerSettings& settings, BookingCalendar& calendar, const ProbeHandler& probes)
      : settings_(settings), calendar_(calendar), probes_(probes) {}

  [[nodiscard]] const std::map<BookingKey, peer::BookingRequest>& all() const { return holds_; }

  // Holds the resources if they are free, and returns the answer for the broker.
  peer::Held add(peer::Hold hold, Instant now);

  // Whether a hold has the resources for this very request, so that committing it needs no search.
  [[nodiscard]] bool covers(const peer::BookingRequest& request) const;

  // Returns the new booking, whose parts are in the calendar, or says why the commit is refused.
  std::variant<Booking, peer::Obstacle> commit_booking(peer::Commit commit, Instant now);

  // These three return whether any hold was dropped.
  bool drop(BookingKey key);
  bool drop_all();
  bool expire(Instant now);

  [[nodiscard]] Instant wake() const { return leases_.next(); }

 private:
  using Allocated = std::variant<std::vector<BookingKey>, peer::Obstacle>;  // the displaced, or the refusal

  Allocated allocate_within(Steps steps, peer::BookingRequest& request,
                            const std::vector<BookingKey>& may_displace, Instant now);
  Allocated allocate(peer::BookingRequest& request, const std::vector<BookingKey>& may_displace, Instant now);
  [[nodiscard]] std::string reservation_around(const Demand& demand, const Allocation& nodes,
                                               Time start) const;
  [[nodiscard]] Booking make_booking(peer::Commit commit) const;

  const LedgerSettings& settings_;
  BookingCalendar& calendar_;
  const ProbeHandler& probes_;
  std::map<BookingKey, peer::BookingRequest> holds_;
  Timers<BookingKey> leases_;
};

// How far into the past the calendar is kept, and so how long after its start a commit can still be matched.
inline constexpr Seconds calendar_memory{300};

}  // namespace tutti::agent
