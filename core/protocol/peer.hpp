// What the broker and an agent say to each other, and the frames that carry it. See docs/protocol.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/protocol/booking.hpp"
#include "core/protocol/client.hpp"
#include "core/protocol/planning.hpp"
#include "core/protocol/views.hpp"

namespace tutti::peer {

// A point in a broker's history: its store, which run of the daemon, and how many writes the store had taken.
struct HistoryPosition {
  std::uint64_t store = 0;
  std::uint64_t incarnation = 0;
  std::int64_t sequence = 0;

  bool operator==(const HistoryPosition&) const = default;
  TUTTI_FIELDS(store, incarnation, sequence)
  TUTTI_WIRE_NAMES({"incarnation", "life"})
};

struct Hello {
  std::uint64_t nonce = 0;
  HistoryPosition last_seen;

  TUTTI_TAG("hello")
  TUTTI_FIELDS(nonce, last_seen)
};

struct Welcome {
  std::uint64_t nonce = 0;
  bool behind = false;  // this broker does not know all that the agent has been told
  std::string cluster;  // that its key is enrolled for

  TUTTI_TAG("welcome")
  TUTTI_FIELDS(nonce, behind, cluster)
};

// The broker does not know the session of a frame that it received.
struct Reset {
  TUTTI_TAG("reset")
  TUTTI_FIELDS()
};

struct Inventory {
  std::string backend;
  Guarantee guarantee = Guarantee::reserved;
  Size size;
  Seconds lead{0};        // a booking needs this long to start
  Seconds idle_limit{0};  // for placeholders at the barrier
  Seconds margin{0};      // kept clear between bookings
  std::vector<DrainView> drains;
  std::optional<std::string> problem;  // why it can take no bookings
  Seconds epilog{0};                   // for which nodes stay busy after a job
  Seconds boot{0};                     // that its powered-down nodes need, if it has any

  bool operator==(const Inventory&) const = default;
  TUTTI_TAG("inventory")
  TUTTI_FIELDS(backend, guarantee, size, lead, idle_limit, margin, drains, problem, epilog, boot)
  TUTTI_WIRE_NAMES({"problem", "trouble"})
};

// An agent's first message in a session.
struct Report {
  Inventory inventory;
  std::vector<Status> bookings;
  std::vector<BookingKey> started;  // for a broker that is behind: the latest attempts that were cued here
  JobId highest_job{};

  TUTTI_TAG("report")
  TUTTI_FIELDS(inventory, bookings, started, highest_job)
};

// A user's request that only the agent can answer, passed on once the broker has authorised it.
struct Relay {
  Ticket ticket{};
  std::string user;  // whose log
  std::variant<client::ReadLog, client::ListBookings, client::Drain, client::Resume> request;

  TUTTI_TAG("relay")
  TUTTI_FIELDS(ticket, user, request)
};

struct Relayed {
  Ticket ticket{};
  std::variant<client::Refusal, client::Done, client::Log, client::Bookings> reply;

  TUTTI_TAG("relayed")
  TUTTI_FIELDS(ticket, reply)
};

using ToAgent =
    std::variant<Welcome, Reset, Probe, FindVictims, Hold, Commit, Go, Stop, Release, Extend, Retime, Relay>;
using ToBroker = std::variant<Hello, Report, Inventory, FreeResources, Offer, Victims, Held, Status, Relayed>;

// Frames of a session are numbered from 1. An empty one is a heartbeat.
template <class Message>
struct Frame {
  std::uint64_t session = 0;
  std::uint64_t number = 0;
  Instant sent{};
  HistoryPosition position;  // the broker's
  std::vector<Message> messages;

  TUTTI_FIELDS(session, number, sent, position, messages)
  TUTTI_WIRE_NAMES({"position", "mark"})
};

using AgentFrame = Frame<ToBroker>;
using BrokerFrame = Frame<ToAgent>;

}  // namespace tutti::peer
