// The agent's half of the two-phase commit: hold under a lease, then turn the hold into a booking.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/model/timers.hpp"

namespace tutti::agent {

// Holds are never stored: a restart or a new session drops them, and a commit without one matches again.
class Holds {
 public:
  Holds(const LedgerSettings& settings, BookingCalendar& diary, const ProbeHandler& desk)
      : settings_(settings), diary_(diary), desk_(desk) {}

  [[nodiscard]] const std::map<BookingKey, peer::BookingRequest>& all() const { return holds_; }

  peer::Held take(peer::Hold hold, Instant now);

  // The booking, entered in the diary, or why there is none.
  std::variant<Booking, peer::Obstacle> redeem(peer::Commit commit, Instant now);

  // Each says whether anything was given back.
  bool drop(BookingKey key);
  bool drop_all();
  bool expire(Instant now);

  [[nodiscard]] Instant wake() const { return leases_.next(); }

 private:
  std::variant<std::vector<BookingKey>, peer::Obstacle> enter(peer::BookingRequest& request,
                                                              const std::vector<BookingKey>& may_displace,
                                                              Instant now);
  [[nodiscard]] Booking draw_up(peer::Commit commit) const;

  const LedgerSettings& settings_;
  BookingCalendar& diary_;
  const ProbeHandler& desk_;
  std::map<BookingKey, peer::BookingRequest> holds_;
  Timers<BookingKey> leases_;
};

// How far back the calendar is kept, and so how late a commit can be.
inline constexpr Seconds calendar_memory{300};

}  // namespace tutti::agent
