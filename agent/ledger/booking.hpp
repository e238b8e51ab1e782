// A committed booking and its parts as the agent tracks them. The members in TUTTI_FIELDS are stored.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/protocol/booking.hpp"

namespace tutti::agent {

struct PartRecord {
  // What the broker is told. Its `phase` changes only through the functions below. Its `kept_until` is later
  // than its `end` while the broker has yet to decide on an extension.
  peer::PartStatus status;
  Size charge;                              // what the part counts for against the site's limit on nodes
  std::optional<StartSignal> start_signal;  // set by the go; a part without one has certainly not run
  std::optional<Time> kill_by;              // set once the part has been told to stop

  // The rest is not stored. After a restart the part is prepared again, and the back end repeats its events.
  bool prepared = false;                 // the back end has been sent Prepare
  std::optional<Instant> waiting_since;  // when the back end said that the shepherd waits at the barrier
  bool go_restored = false;              // the start signal was read from the store

  [[nodiscard]] bool ended() const { return status.phase == peer::PartPhase::ended; }
  [[nodiscard]] bool may_be_running() const { return start_signal && !ended(); }

  // Moves the part to its next phase (booked, ready, go_stored, running), or from any of those to ended.
  // Set `start_signal` before go_stored, and `status.outcome` before ended.
  void advance_to(peer::PartPhase phase);
  // Call once on a part that was read from the store. Being ready does not outlast a restart, because the
  // shepherd may have gone meanwhile, so a part that was stored as ready is booked again.
  void note_restored();

  TUTTI_FIELDS(status, charge, start_signal, kill_by)
  TUTTI_WIRE_NAMES({"start_signal", "cue"})
};

// The stored state of a booking, apart from its spec.
struct BookingRecord {
  std::optional<Time> kept_from;  // as in peer::BookingRequest
  Seconds go_timeout{0};          // as in peer::Commit
  std::vector<BookingKey> replaces;
  std::vector<PartRecord> parts;
  bool estimated = false;  // the booking is a placeholder whose start is not yet known
  bool released = false;   // the broker has released the booking, which is forgotten once nothing runs

  // As in peer::BookingStatus.
  bool secured = false;
  std::optional<std::string> problem;
  bool permanent = false;
  std::optional<SiteReason> cause;

  TUTTI_FIELDS(kept_from, go_timeout, replaces, parts, estimated, released, secured, problem, permanent,
               cause)
  TUTTI_WIRE_NAMES({"go_timeout", "patience"}, {"problem", "trouble"}, {"permanent", "for_good"})
};

struct Booking : BookingRecord {
  std::shared_ptr<const BookingSpec> spec;  // shared with the back end, so it is replaced and never edited
  std::optional<Ticket> extending;          // the broker's Extend that awaits the back end's answer

  [[nodiscard]] BookingKey key() const { return spec->key; }
  [[nodiscard]] std::optional<std::size_t> index_of(const std::string& name) const;
  // Whether any part has had its go.
  [[nodiscard]] bool has_begun() const;
  // Whether every part has ended.
  [[nodiscard]] bool is_over() const;
  // If the part has had no go by this time, it ends unstarted and its resources are given back.
  [[nodiscard]] Time go_deadline(std::size_t part) const;
};

// The site's scratch folder for this account.
std::string scratch_of(const LedgerSettings& settings, const std::string& account);

// The address by which other clusters reach the first of these hosts.
std::string address_of(const LedgerSettings& settings, const std::string& hosts);

}  // namespace tutti::agent
