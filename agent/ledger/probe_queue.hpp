// The probes that have yet to be answered. A probe is answered a few questions at a time, and users take
// turns by the work that has been done for them, so that one user's costly probes do not keep the others
// waiting.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::agent {

class ProbeQueue {
 public:
  struct Entry {
    peer::Probe probe;  // the questions that have been answered have lost their demands
    peer::Offer offer;
    Steps spent = 0;          // on this probe's searches that finished
    Steps wasted_before = 0;  // the user's `wasted` when the probe came
  };

  ProbeQueue(BookingCalendar& calendar, const ProbeHandler& probes) : calendar_(calendar), probes_(probes) {}

  [[nodiscard]] bool empty() const { return users_.empty(); }
  void add(peer::Probe probe);
  void drop_all() { users_.clear(); }

  // Answers questions of the probe whose turn it is, until `steps` are spent. Returns the probe if
  // its offer is then complete. The queue must not be empty.
  std::optional<Entry> answer_some(Steps steps, Instant now);

 private:
  struct User {
    std::deque<Entry> probes;
    Steps spent = 0;   // the user with the least goes next
    Steps wasted = 0;  // on searches that ran out
  };

  [[nodiscard]] std::map<std::string, User>::iterator next_user();
  void answer_question(User& user, Instant now);

  BookingCalendar& calendar_;
  const ProbeHandler& probes_;
  std::map<std::string, User> users_;  // only those who have a probe waiting
};

// What it counts for to take one booking off the calendar and put it back. That is done in full whatever the
// budget, so it is counted afterwards, towards the length of the ledger's step.
inline constexpr Steps steps_to_lift_a_booking = 2000;

}  // namespace tutti::agent
