// A committed booking's life on its cluster: secured, ready at the barrier, cued, ended, released.
//
// bookings.cpp takes orders and news; barrier.cpp does what time makes due; retiming.cpp moves ends; and
// review.cpp goes over what was stored.
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/model/timers.hpp"

namespace tutti::agent {

class Bookings {
 public:
  // What has happened since the last step.
  struct Changes {
    std::set<BookingKey> to_store;
    std::set<BookingKey> to_report;
    std::vector<BookingKey> cued;
    std::vector<BackendCommand> orders;
    std::vector<peer::Held> extensions;
    bool gained = false;
  };

  Bookings(const LedgerSettings& settings, BookingCalendar& diary) : settings_(settings), diary_(diary) {}

  [[nodiscard]] const std::map<BookingKey, Booking>& all() const { return bookings_; }
  [[nodiscard]] const Booking* find(BookingKey key) const;

  // Its entries are in the diary already.
  void add(Booking booking);

  // One that was stored: repeats the orders that still apply.
  void restore(Booking booking, Instant now);

  void enter_all_in_diary();
  void check_for_conflicts();

  // The site may have changed its rules since these were committed.
  void vet_again(const ProbeHandler& desk);

  void go(const peer::Go& go);
  void stop(const peer::Stop& stop, Instant now);
  void release(BookingKey key, Seconds grace, Instant now);
  void extend(const peer::Extend& extend, const ProbeHandler& desk);
  void retime(const peer::Retime& retime);

  // Makes way for a commit. One that has begun stays, to tell the broker how it ended.
  void supersede(BookingKey key, Seconds grace, Instant now);

  void on_event(BackendEvent news, Instant now);

  Changes step(Instant now);
  [[nodiscard]] Instant wake() const { return timers_.next(); }

 private:
  using PartKey = std::pair<BookingKey, std::size_t>;

  Booking* find_mutable(BookingKey key);
  void order(const Booking& booking, decltype(BackendCommand::what) what);
  void touch(const Booking& booking, bool store);
  void set_intervals(Booking& booking, const std::vector<Interval>& intervals);
  void set_trouble(Booking& booking, std::string why);

  void stop_part(Booking& booking, std::size_t part, Seconds grace, Instant now);
  void end_part(Booking& booking, std::size_t part, Outcome outcome, Instant now);
  void forget_if_done(Booking& booking);

  void on(Booking& booking, const event::Secured& secured, Instant now);
  void on(Booking& booking, const event::Lost& lost, Instant now);
  void on(Booking& booking, const event::Queued& queued, Instant now);
  void on(Booking& booking, const event::Ready& ready, Instant now);
  void on(Booking& booking, const event::Started& started, Instant now);
  void on(Booking& booking, const event::Ended& ended, Instant now);
  void on(Booking& booking, const event::Extended& stretched, Instant now);

  // Each does what is due, and returns when to look again.
  Instant await_go(Booking& booking, std::size_t part, Instant now);
  Instant await_end(Booking& booking, std::size_t part, Instant now);
  [[nodiscard]] bool resources_are_clear(PartKey part) const;

  const LedgerSettings& settings_;
  BookingCalendar& diary_;
  std::map<BookingKey, Booking> bookings_;
  std::set<PartKey> in_possession_;  // ready, cued or running
  std::set<BookingKey> awaiting_clearance_;
  Timers<BookingKey> timers_;
  Changes changes_;
};

// The address by which other clusters reach the first of these hosts.
std::string address_of(const LedgerSettings& settings, const std::string& hosts);

}  // namespace tutti::agent
