// The commands that a ledger gives its back end, and the events that the back end reports in return.
//
// Every command can be repeated safely, and after a restart the ledger repeats those that still apply. The
// back end then repeats its events, which is harmless too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "agent/ledger/site_view.hpp"
#include "core/model/grant.hpp"
#include "core/model/ids.hpp"
#include "core/model/launch.hpp"
#include "core/model/request.hpp"
#include "core/model/site_reason.hpp"
#include "core/protocol/transfer.hpp"

namespace tutti::agent {

// One part of a booking: what it asked for, what it was given, and what it runs.
struct BookedPart {
  std::string name;
  Demand demand;      // with its partition and its granted reservation filled in
  Interval interval;  // only an estimate for a placeholder
  Grant grant;        // empty for a placeholder, whose nodes the batch system chooses
  Launch launch;

  // A large launch stays in the agent's store, and `launch` then has only what a batch system is told of it.
  bool launch_is_on_disk = false;
  std::function<Launch()> read_launch;
  // Call this on the event loop's thread only, since it may read the store.
  [[nodiscard]] Launch whole_launch() const { return launch_is_on_disk ? read_launch() : launch; }

  TUTTI_FIELDS(name, demand, interval, grant, launch, launch_is_on_disk)
};

// What a committed booking asks of its cluster. Only the intervals of its parts ever change.
struct BookingSpec {
  BookingKey key;
  std::string job_name;
  std::string user;     // the name in the federation
  std::string account;  // the local account that the parts run as
  std::vector<BookedPart> parts;
  Seconds grace{0};                   // from SIGTERM to SIGKILL, when a part is stopped
  std::optional<Seconds> idle_limit;  // for its placeholders, in place of the site's usual one
  int run = 1;                        // the attempt as users count it

  [[nodiscard]] PartRun run_of(std::size_t part) const { return {key.job, run, parts[part].name, user}; }

  TUTTI_FIELDS(key, job_name, user, account, parts, grace, idle_limit, run)
};

namespace command {

// Reserve the booking's resources in the batch system, and watch the reservation. The answer is Secured or
// Lost. The bookings in `replaces` may overlap this one: each has been sent Dispose already, or has been sent
// Stop and will be sent Dispose when its parts have ended.
struct Secure {
  std::vector<BookingKey> replaces;
};

// The part's start is near, so see that its shepherd is waiting at the barrier. The answer is Ready. A
// placeholder gets this command as soon as it is committed.
struct Prepare {
  std::size_t part = 0;
};

// Give the part's shepherd its start signal. The answer is Started, and later Ended. After a restart, this
// command is also how the back end finds a running part again.
struct Start {
  std::size_t part = 0;
  StartSignal start_signal;
};

// Stop the part, or see that it never begins. The answer is Ended, once its processes are gone.
struct Stop {
  std::size_t part = 0;
  Seconds grace{0};
};

// Keep these running parts' resources until `end`, without telling the parts. The answer is Extended.
struct Extend {
  std::vector<std::size_t> parts;
  Time end{};
};

// The ends in the booking's spec have changed, or are confirmed. Tell the shepherds, and give back whatever
// was kept beyond those ends.
struct Retime {};

// No part of the booking runs, or ever will. Give everything back, but keep the logs. There is no answer.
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
  bool load = false;   // the site's own jobs and reservations, because a hold waits for them
  bool rules = false;  // the site's rules, because they refused a job and may have changed since
};

// Asks the daemon for about client::largest_log_read bytes of what a part wrote on this cluster, as
// client::ReadLog describes. The files are read with the rights of `account`.
struct LogRead {
  Ticket ticket{};
  JobId job{};
  std::string part;
  std::string account;
  std::int64_t offset = 0;
  std::optional<int> attempt;
};

// Asks the daemon to carry a part's files, with the rights of `account`.
struct TransferCommand {
  peer::Transfer transfer;
  std::string account;
};

namespace event {

// The batch system has accepted the booking.
struct Secured {
  std::vector<std::string> native_ids;  // the batch system's job id for each part, or empty
};

// The booking cannot start as it was booked.
struct Lost {
  std::string why;
  bool permanent = false;           // the site refused the job itself, for example for a bad account
  std::optional<SiteReason> cause;  // set if a new booking might be lost for the same reason
};

// How the part's job stands in the batch system's queue. The back end sends this on each change.
struct Queued {
  std::size_t part = 0;
  std::optional<SiteReason> waits_for;  // why the job is pending, if it is
  std::optional<Time> allocated;        // when the job was given its nodes
  std::optional<Time> estimated_start;  // these two are as in peer::PartStatus
  std::optional<std::int64_t> queue_position;

  bool operator==(const Queued&) const = default;
};

// The part's shepherd is waiting at the barrier.
struct Ready {
  std::size_t part = 0;
  std::string hosts;  // the part's nodes, if the batch system had a choice of them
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
