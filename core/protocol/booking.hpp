// The messages that take a booking from hold to release. A BookingKey in each names the job and its attempt,
// or a ticket pairs an answer with its request.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/launch.hpp"
#include "core/model/open_enum.hpp"
#include "core/model/request.hpp"
#include "core/model/site_reason.hpp"
#include "core/model/size.hpp"
#include "core/protocol/reason_code.hpp"

namespace tutti::peer {

// What a job wants of one cluster.
struct BookingRequest {
  BookingKey key;
  std::string user;
  Time start{};
  std::optional<Time> kept_from;     // keep the resources from this earlier time, while victims stop
  std::vector<std::string> parts;    // the names of the parts
  std::vector<Demand> demands;       // one for each part
  std::vector<BookingKey> replaces;  // these bookings stay until the commit swaps them for this one

  TUTTI_FIELDS(key, user, start, kept_from, parts, demands, replaces)
};

// The first phase of the commit: keep these resources until the lease runs out. The answer is Held.
struct Hold {
  Ticket ticket{};
  BookingRequest request;
  std::vector<BookingKey> may_displace;  // reservations to displace if need be, in order of preference
  Seconds lease{0};
  bool wants_ranks = false;

  TUTTI_TAG("hold")
  TUTTI_FIELDS(ticket, request, may_displace, lease, wants_ranks)
  TUTTI_WIRE_NAMES({"request", "terms"})
};

// The answer to Hold, and to Extend.
struct Held {
  Ticket ticket{};
  std::optional<std::string> refusal;  // why the resources are not held, if they are not
  std::vector<BookingKey> displaces;   // the bookings in `may_displace` that must go
  OpenEnum<ReasonCode> code;           // of the refusal; empty from an agent of version 0.2
  std::vector<std::string> ranks;      // of the nodes that each part has whole, if the hold asked

  TUTTI_TAG("held")
  TUTTI_FIELDS(ticket, refusal, displaces, code, ranks)
};

// The second phase: store the booking. The answer is BookingStatus. A commit repeats the whole request, so an
// agent whose hold has lapsed can match it again, and may then refuse it.
struct Commit {
  BookingRequest request;
  std::string job_name;
  std::vector<Launch> launches;       // one for each part
  Seconds go_timeout{0};              // a part with no go this long after its start gives its resources back
  Seconds grace{0};                   // from SIGTERM to SIGKILL, also for replaced bookings that are running
  std::optional<Seconds> idle_limit;  // how long its placeholders should be able to wait, if not as usual
  int run = 1;                        // the attempt as users count it

  TUTTI_TAG("commit")
  TUTTI_FIELDS(request, job_name, launches, go_timeout, grace, idle_limit, run)
  TUTTI_WIRE_NAMES({"request", "terms"}, {"go_timeout", "patience"})
};

// Every part of a stage is ready on every cluster, so these parts may run.
struct Go {
  BookingKey key;
  Time start{};  // the job's start, which a placeholder had only an estimate of
  std::vector<StartSignal> start_signals;

  TUTTI_TAG("go")
  TUTTI_FIELDS(key, start, start_signals)
  TUTTI_WIRE_NAMES({"start_signals", "cues"})
};

// Stop these parts. The agent keeps the booking, so that the broker can learn their outcomes.
struct Stop {
  BookingKey key;
  std::vector<std::string> parts;
  Seconds grace{0};

  TUTTI_TAG("stop")
  TUTTI_FIELDS(key, parts, grace)
};

// The broker wants nothing more of this hold or booking: stop its parts, free its resources and forget it.
struct Release {
  BookingKey key;
  Seconds grace{0};

  TUTTI_TAG("release")
  TUTTI_FIELDS(key, grace)
};

// The first phase of extending running parts: keep their resources until `end`. The answer is Held.
struct Extend {
  Ticket ticket{};
  BookingKey key;
  std::vector<std::string> parts;
  Time end{};

  TUTTI_TAG("extend")
  TUTTI_FIELDS(ticket, key, parts, end)
};

// The second phase: these are the parts' ends, and whatever was kept beyond them is given back.
struct Retime {
  BookingKey key;
  std::vector<Time> ends;  // one for each part

  TUTTI_TAG("retime")
  TUTTI_FIELDS(key, ends)
};

// How far a part has come on its cluster. A part goes through the phases in order, and can end from any.
enum class PartPhase {
  booked,
  ready,      // the part has its resources, and waits at the barrier
  go_stored,  // the agent has stored the part's start signal
  running,    // the part's command has been started
  ended,
};
constexpr auto words(PartPhase) { return word_list("booked", "ready", "cued", "running", "ended"); }

struct PartStatus {
  PartPhase phase = PartPhase::booked;
  std::string hosts;
  std::string address;  // where other clusters reach the first of the hosts
  Size size;
  std::string native_id;  // the job's id in the batch system
  Time end{};
  Time kept_until{};  // later than `end` between an Extend and its Retime
  std::optional<Instant> began;
  std::optional<Instant> finished;
  std::optional<Outcome> outcome;
  std::optional<Time> allocated;        // when the site gave the part its nodes, and began to charge
  std::optional<SiteReason> waits_for;  // why the part's job is pending in the batch system
  bool awaits_cleanup = false;  // its start has come, and an earlier job's processes have its resources
  // For a placeholder that is pending, if the batch system tells. The first of its queue is at position 1.
  std::optional<Time> estimated_start;
  std::optional<std::int64_t> queue_position;
  std::string reservation;  // the granted one that the part is booked in

  TUTTI_FIELDS(phase, hosts, address, size, native_id, end, kept_until, began, finished, outcome, allocated,
               waits_for, awaits_cleanup, estimated_start, queue_position, reservation)
};

// Everything that the broker needs to know of a committed booking. The agent sends it on each change, and for
// every booking at the start of a session.
struct BookingStatus {
  BookingKey key;
  bool secured = false;                // the booking is stored, and the batch system has accepted it
  std::optional<std::string> problem;  // why the booking cannot start as it was booked
  bool permanent = false;              // booking the job again would not cure the problem
  std::vector<PartStatus> parts;       // empty if the commit was refused
  std::optional<SiteReason> cause;     // set if a new booking might meet the same problem
  std::optional<Seconds> idle_limit;   // as much of the commit's as the site allows

  TUTTI_TAG("status")
  TUTTI_FIELDS(key, secured, problem, permanent, parts, cause, idle_limit)
  TUTTI_WIRE_NAMES({"problem", "trouble"}, {"permanent", "for_good"})
};

}  // namespace tutti::peer
