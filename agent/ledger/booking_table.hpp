// The committed bookings of one cluster, from commit to release. The table moves each part through its phases
// (booked, ready at the barrier, go stored, running, ended) and issues the back end's commands.
//
//   booking_table.cpp   messages from the broker, and events from the back end
//   barrier.cpp         what falls due with time: preparing a part, reporting it ready, giving up on its go
//   extension.cpp       changes to a booking's end
//   revalidation.cpp    bookings that are taken up again after a restart, or after the site has changed
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/model/timers.hpp"

namespace tutti::agent {

class BookingTable {
 public:
  // What the ledger must store, send and pass to the back end, gathered since the last step.
  struct StepChanges {
    std::set<BookingKey> to_store;
    std::set<BookingKey> to_report;
    std::vector<BookingKey> signalled;  // once for each part that took its start signal
    std::vector<BackendCommand> commands;
    std::vector<peer::Held> extensions;  // answers to the broker's Extend messages
    bool freed = false;                  // some resources were given back
  };

  BookingTable(const LedgerSettings& settings, BookingCalendar& calendar)
      : settings_(settings), calendar_(calendar) {}

  [[nodiscard]] const std::map<BookingKey, Booking>& all() const { return bookings_; }
  [[nodiscard]] const Booking* find(BookingKey key) const;

  // Takes a booking that has just been committed. Its parts must be in the calendar already.
  void add(Booking booking);

  // Takes a booking from the store, and repeats the back end's commands that still apply to it.
  void restore(Booking booking, Instant now);

  // Fills the calendar again after a new resource graph has emptied it.
  void add_all_to_calendar();

  // These two find bookings that can no longer start, and report that to the broker. The first looks for
  // nodes that are down, drained or taken, and the second for rules that the site has changed.
  void check_for_conflicts();
  void recheck_feasibility(BookingKey key, const ProbeHandler& probes);

  // The broker's messages.
  void go(const peer::Go& go);
  void stop(const peer::Stop& stop, Instant now);
  void release(BookingKey key, Seconds grace, Instant now);
  void extend(const peer::Extend& extend, const ProbeHandler& probes);
  void retime(const peer::Retime& retime);

  // Gives up a booking that a commit replaces. A booking that has begun is stopped but stays in the table,
  // because the broker still needs to hear how it ended.
  void supersede(BookingKey key, Seconds grace, Instant now);

  void on_event(BackendEvent event, Instant now);

  // Does what is due by `now`, and hands over the changes. Call it again by `wake()`.
  StepChanges step(Instant now);
  [[nodiscard]] Instant wake() const { return timers_.next(); }

 private:
  using PartKey = std::pair<BookingKey, std::size_t>;
  enum class Persist { no, yes };

  Booking* find_mutable(BookingKey key);
  void issue(const Booking& booking, decltype(BackendCommand::what) what);
  void note_change(const Booking& booking, Persist persist);
  void set_intervals(Booking& booking, const std::vector<Interval>& intervals);
  // Says why a part that ran until `end` would not lie within its granted reservation, if so.
  [[nodiscard]] std::optional<std::string> find_misfit(const Booking& booking, std::size_t part,
                                                       Time end) const;
  void set_problem(Booking& booking, std::string why);

  void stop_part(Booking& booking, std::size_t part, Seconds grace, Instant now);
  void end_part(Booking& booking, std::size_t part, Outcome outcome, Instant now);
  void forget_if_done(Booking& booking);

  void on(Booking& booking, const event::Secured& secured, Instant now);
  void on(Booking& booking, const event::Lost& lost, Instant now);
  void on(Booking& booking, const event::Queued& queued, Instant now);
  void on(Booking& booking, const event::Ready& ready, Instant now);
  void on(Booking& booking, const event::Started& started, Instant now);
  void on(Booking& booking, const event::Ended& ended, Instant now);
  void on(Booking& booking, const event::Extended& extended, Instant now);

  // These do what is due for a part before and after its go, and return when to look at the part again.
  Instant await_go(Booking& booking, std::size_t part, Instant now);
  Instant await_end(Booking& booking, std::size_t part, Instant now);
  // Whether no other part still occupies any of this part's resources.
  [[nodiscard]] bool resources_are_clear(PartKey part) const;

  const LedgerSettings& settings_;
  BookingCalendar& calendar_;
  std::map<BookingKey, Booking> bookings_;
  std::set<PartKey> occupying_parts_;           // parts that are ready, have their go, or are running
  std::set<BookingKey> waiting_for_resources_;  // bookings with a part that waits for one of those to end
  Timers<BookingKey> timers_;
  StepChanges changes_;
};

}  // namespace tutti::agent
