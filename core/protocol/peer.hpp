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
#include "core/protocol/transfer.hpp"
#include "core/protocol/views.hpp"

namespace tutti::peer {

// A point in a broker's history. An agent remembers the latest that it has seen and repeats it in Hello.
// That is how a broker learns that it was restored from a backup, or that the agent served another broker.
struct HistoryPosition {
  std::uint64_t store = 0;        // identifies the broker's store
  std::uint64_t incarnation = 0;  // identifies one run of the daemon
  std::int64_t sequence = 0;      // how many writes the store had taken

  bool operator==(const HistoryPosition&) const = default;
  TUTTI_FIELDS(store, incarnation, sequence)
  TUTTI_WIRE_NAMES({"incarnation", "life"})
};

// An agent asks for a new session. The broker answers with a Welcome that has the same nonce.
struct Hello {
  std::uint64_t nonce = 0;
  HistoryPosition last_seen;
  // The host and path of the agent's store, which tell a restart from a second agent. Empty from version 0.2.
  std::string store_location;

  TUTTI_TAG("hello")
  TUTTI_FIELDS(nonce, last_seen, store_location)
};

struct Welcome {
  std::uint64_t nonce = 0;
  bool behind = false;  // this broker does not know all that the agent has been told
  std::string cluster;  // the cluster that the agent's key is enrolled for

  TUTTI_TAG("welcome")
  TUTTI_FIELDS(nonce, behind, cluster)
};

// The broker does not know the session of a frame that it received, so the agent must begin a new session.
struct Reset {
  bool not_leader = false;            // so the agent should try the other brokers
  std::optional<std::string> leader;  // its address, if this broker knows it

  TUTTI_TAG("reset")
  TUTTI_FIELDS(not_leader, leader)
};

// An agent gives a placeholder up this long after its idle limit, so that a broker that is there does it
// first.
inline constexpr Seconds idle_limit_slack{10};

// What a cluster is like. The agent sends this in its Report, and again on each change.
struct Inventory {
  std::string backend;
  Guarantee guarantee = Guarantee::reserved;
  Size size;
  Seconds lead{0};        // a booking needs this long to start
  Seconds idle_limit{0};  // how long placeholders may wait at the barrier
  Seconds margin{0};      // the time that is kept clear between two bookings on a node
  std::vector<DrainView> drains;
  std::optional<std::string> problem;  // why the cluster can take no bookings
  Seconds epilog{0};                   // how long nodes stay busy after a job
  Seconds boot{0};                     // how long powered-down nodes need to boot, if there are any
  // False from an agent of version 0.3, which reads none of a request's tasks, types of GPU, licences and
  // threads.
  bool fits_tasks = false;
  bool named_only = false;                 // only parts that name the cluster may come
  std::vector<std::string> extra_options;  // of the site's own sbatch plugins, which parts may use
  bool granted = false;                    // it books only inside reservations that the site has granted
  Seconds reservation_margin{
      0};  // such a reservation must begin this long before a part, and end as long after
  std::optional<StreamRules> streams;  // none from an agent before version 0.6
  std::int64_t staging_rate = 0;       // of the last large transfer from the broker, in bytes a second
  bool runs_containers = false;        // every part runs in one
  bool has_default_image = false;

  bool operator==(const Inventory&) const = default;
  TUTTI_TAG("inventory")
  TUTTI_FIELDS(backend, guarantee, size, lead, idle_limit, margin, drains, problem, epilog, boot, fits_tasks,
               named_only, extra_options, granted, reservation_margin, streams, staging_rate, runs_containers,
               has_default_image)
  TUTTI_WIRE_NAMES({"problem", "trouble"})
};

// An agent's first message in a session.
struct Report {
  Inventory inventory;
  std::vector<BookingStatus> bookings;
  std::vector<BookingKey> started;  // for a broker that is behind: each job's latest attempt with a go
  JobId highest_job{};              // the highest id that was ever committed on this cluster

  TUTTI_TAG("report")
  TUTTI_FIELDS(inventory, bookings, started, highest_job)
};

// A user's request that only the agent can answer, passed on once the broker has authorised it.
struct Relay {
  Ticket ticket{};
  std::string user;  // for ReadLog, the user whose job it is
  std::variant<client::ReadLog, client::ListBookings, client::Drain, client::Resume> request;

  TUTTI_TAG("relay")
  TUTTI_FIELDS(ticket, user, request)
};

// The agent's answer to a Relay.
struct Relayed {
  Ticket ticket{};
  std::variant<client::Refusal, client::Done, client::Log, client::Bookings> reply;

  TUTTI_TAG("relayed")
  TUTTI_FIELDS(ticket, reply)
};

using ToAgent = std::variant<Welcome, Reset, Probe, FindVictims, Hold, Commit, Go, Stop, Release, Extend,
                             Retime, Relay, Transfer, Attach>;
using ToBroker = std::variant<Hello, Report, Inventory, FreeResources, Offer, Victims, Held, BookingStatus,
                              Relayed, TransferStatus>;

// The frames of a session are numbered from 1. A frame without messages is a heartbeat.
template <class Message>
struct Frame {
  std::uint64_t session = 0;
  std::uint64_t number = 0;
  Instant sent{};
  HistoryPosition position;  // set only in the broker's frames
  std::vector<Message> messages;

  TUTTI_FIELDS(session, number, sent, position, messages)
  TUTTI_WIRE_NAMES({"position", "mark"})
};

using AgentFrame = Frame<ToBroker>;
using BrokerFrame = Frame<ToAgent>;

}  // namespace tutti::peer
