// The messages that take a booking from hold to release. Each names its job and attempt.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/launch.hpp"
#include "core/model/pending_reason.hpp"
#include "core/model/request.hpp"
#include "core/model/size.hpp"

namespace tutti::peer {

// What a job wants of one cluster.
struct BookingRequest {
  BookingKey key;
  std::string user;
  Time start{};
  std::optional<Time> kept_from;  // keep the resources from this earlier time, as victims leave them
  std::vector<std::string> parts;
  std::vector<Demand> demands;       // one a part
  std::vector<BookingKey> replaces;  // these stand until the commit swaps them

  TUTTI_FIELDS(key, user, start, kept_from, parts, demands, replaces)
};

struct Hold {
  Ticket ticket{};
  BookingRequest request;
  std::vector<BookingKey> may_displace;  // only if need be, and the first of these first
  Seconds lease{0};

  TUTTI_TAG("hold")
  TUTTI_FIELDS(ticket, request, may_displace, lease)
  TUTTI_WIRE_NAMES({"request", "terms"})
};

struct Held {
  Ticket ticket{};
  std::optional<std::string> refusal;
  std::vector<BookingKey> displaces;

  TUTTI_TAG("held")
  TUTTI_FIELDS(ticket, refusal, displaces)
};

// Whole in itself: an agent whose hold has lapsed matches again, and may refuse.
struct Commit {
  BookingRequest request;
  std::string job_name;
  std::vector<Launch> launches;  // one a part
  Seconds go_timeout{0};         // with no go this long after a part's start, give its resources back
  Seconds grace{0};              // for replaced bookings that are running

  TUTTI_TAG("commit")
  TUTTI_FIELDS(request, job_name, launches, go_timeout, grace)
  TUTTI_WIRE_NAMES({"request", "terms"}, {"go_timeout", "patience"})
};

struct Go {
  BookingKey key;
  Time start{};  // news to a placeholder, whose start was an estimate
  std::vector<StartSignal> start_signals;

  TUTTI_TAG("go")
  TUTTI_FIELDS(key, start, start_signals)
  TUTTI_WIRE_NAMES({"start_signals", "cues"})
};

// Ends parts, and keeps their outcomes for the broker.
struct Stop {
  BookingKey key;
  std::vector<std::string> parts;
  Seconds grace{0};

  TUTTI_TAG("stop")
  TUTTI_FIELDS(key, parts, grace)
};

// The broker wants nothing more of this booking: stop what runs, give it back and forget it.
struct Release {
  BookingKey key;
  Seconds grace{0};

  TUTTI_TAG("release")
  TUTTI_FIELDS(key, grace)
};

// The first half of extending running parts: keep their resources until `end`. Answered by Held.
struct Extend {
  Ticket ticket{};
  BookingKey key;
  std::vector<std::string> parts;
  Time end{};

  TUTTI_TAG("extend")
  TUTTI_FIELDS(ticket, key, parts, end)
};

// The second half: these are the parts' ends, and whatever was kept beyond them goes back.
struct Retime {
  BookingKey key;
  std::vector<Time> ends;  // one a part

  TUTTI_TAG("retime")
  TUTTI_FIELDS(key, ends)
};

enum class PartPhase {
  booked,
  ready,      // at the barrier, with its resources
  go_stored,  // go is stored
  running,    // its command has been started
  ended,
};
constexpr auto words(PartPhase) { return word_list("booked", "ready", "cued", "running", "ended"); }

struct PartStatus {
  PartPhase phase = PartPhase::booked;
  std::string hosts;
  std::string address;  // of its first host
  Size size;
  std::string native_id;
  Time end{};
  Time kept_until{};
  std::optional<Instant> began;
  std::optional<Instant> finished;
  std::optional<Outcome> outcome;
  std::optional<Time> allocated;           // when the site gave it its nodes, and began to charge for them
  std::optional<PendingReason> waits_for;  // while the site keeps its job waiting

  TUTTI_FIELDS(phase, hosts, address, size, native_id, end, kept_until, began, finished, outcome, allocated,
               waits_for)
};

// Everything that the broker needs to know of a committed booking. It is sent on each change and, for every
// booking, at the start of a session.
struct Status {
  BookingKey key;
  bool secured = false;                // stored, and held in the site's own scheduler too
  std::optional<std::string> problem;  // why it cannot start as booked
  bool permanent = false;              // and why trying again would not help
  std::vector<PartStatus> parts;       // empty if the commit was refused
  std::optional<PendingReason> cause;  // of the trouble, if a new booking might meet it again

  TUTTI_TAG("status")
  TUTTI_FIELDS(key, secured, problem, permanent, parts, cause)
  TUTTI_WIRE_NAMES({"problem", "trouble"}, {"permanent", "for_good"})
};

}  // namespace tutti::peer
