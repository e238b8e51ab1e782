// What a ledger and its back end say to each other.
//
// Every order can be repeated safely, and after a restart the ledger repeats those that still apply. A back
// end then repeats its news, which is harmless too.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "agent/ledger/site_view.hpp"
#include "core/model/grant.hpp"
#include "core/model/ids.hpp"
#include "core/model/launch.hpp"
#include "core/model/pending_reason.hpp"
#include "core/model/request.hpp"

namespace tutti::agent {

struct BookedPart {
  std::string name;
  Demand demand;      // with its partition filled in
  Interval interval;  // of a placeholder, an estimate
  Grant grant;        // of a placeholder, empty: the site chooses
  Launch launch;

  TUTTI_FIELDS(name, demand, interval, grant, launch)
};

// A committed booking.
struct BookingSpec {
  BookingKey key;
  std::string job_name;
  std::string user;
  std::string account;
  std::vector<BookedPart> parts;
  Seconds grace{0};  // that its parts are given when they are stopped

  TUTTI_FIELDS(key, job_name, user, account, parts, grace)
};

namespace command {

// Hold it in the site's own scheduler, and watch it. News: Secured, or Lost. Bookings in `replaces` may
// overlap it: each has been told to Dispose, or to Stop and will be disposed of when it has.
struct Secure {
  std::vector<BookingKey> replaces;
};

// Its time is near: see that its shepherd waits. News: Ready. A placeholder gets this at once.
struct Prepare {
  std::size_t part = 0;
};

// News: Started, and later Ended. After a restart, the way to find a running part again.
struct Start {
  std::size_t part = 0;
  StartSignal start_signal;
};

// News: Ended, once its processes are gone. A part that has not begun never will.
struct Stop {
  std::size_t part = 0;
  Seconds grace{0};
};

// Keep these running parts' resources until `end`, without telling the parts. News: Extended.
struct Extend {
  std::vector<std::size_t> parts;
  Time end{};
};

// The contract's ends have changed, or are confirmed: tell the shepherds, and give back anything beyond.
struct Retime {};

// Nothing of it runs or ever will: give everything back, and keep the logs. No news follows.
struct Dispose {};

}  // namespace command

struct BackendCommand {
  std::shared_ptr<const BookingSpec> spec;
  std::variant<command::Secure, command::Prepare, command::Start, command::Stop, command::Extend,
               command::Retime, command::Dispose>
      what;
};

// What the back end should read again from the site now, rather than at its next poll.
struct SiteRefresh {
  bool load = false;   // a hold waits for it
  bool rules = false;  // a job was refused by them, and they may have been changed since
};

// Read up to client::largest_log_read bytes of what a part wrote in all its attempts here, as `account`.
struct LogRead {
  Ticket ticket{};
  JobId job{};
  std::string part;
  std::string account;
  std::int64_t offset = 0;
};

namespace event {

struct Secured {
  std::vector<std::string> native_ids;  // one a part, or none
};

// It cannot start as booked. `for_good` when the site refused the job itself: a bad account, say.
struct Lost {
  std::string why;
  bool permanent = false;
  std::optional<PendingReason> cause;  // if a new booking might meet it again
};

// How the part's job stands in the site's queue. Told when that changes.
struct Queued {
  std::size_t part = 0;
  std::optional<PendingReason> waits_for;
  std::optional<Time> allocated;

  bool operator==(const Queued&) const = default;
};

struct Ready {
  std::size_t part = 0;
  std::string hosts;  // where it landed, if the site had a choice
};

struct Started {
  std::size_t part = 0;
  Instant at{};
};

struct Ended {
  std::size_t part = 0;
  Outcome outcome;
};

struct Extended {
  std::optional<std::string> refusal;
};

}  // namespace event

struct BackendEvent {
  BookingKey key;
  std::variant<event::Secured, event::Lost, event::Ready, event::Started, event::Ended, event::Extended,
               event::Queued>
      what;
};

}  // namespace tutti::agent
