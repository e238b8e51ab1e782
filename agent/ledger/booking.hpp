// What an agent stores of a committed booking.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "core/protocol/booking.hpp"

namespace tutti::agent {

struct PartRecord {
  peer::PartStatus status;  // its `kept_until` passes its end while an extension is undecided
  Size charge;
  std::optional<StartSignal> start_signal;
  std::optional<Time> kill_by;  // set once it has been told to stop

  // The back end tells these again after a restart.
  bool prepared = false;
  std::optional<Instant> waiting_since;

  [[nodiscard]] bool ended() const { return status.phase == peer::PartPhase::ended; }
  [[nodiscard]] bool may_be_running() const { return start_signal && !ended(); }
  TUTTI_FIELDS(status, charge, start_signal, kill_by)
  TUTTI_WIRE_NAMES({"start_signal", "cue"})
};

struct BookingRecord {
  std::optional<Time> kept_from;
  Seconds go_timeout{0};
  std::vector<BookingKey> replaces;
  std::vector<PartRecord> parts;
  bool estimated = false;  // a placeholder whose start is not yet known
  bool released = false;   // forget it as soon as nothing runs
  bool secured = false;
  std::optional<std::string> problem;
  bool permanent = false;
  std::optional<PendingReason> cause;

  TUTTI_FIELDS(kept_from, go_timeout, replaces, parts, estimated, released, secured, problem, permanent,
               cause)
  TUTTI_WIRE_NAMES({"go_timeout", "patience"}, {"problem", "trouble"}, {"permanent", "for_good"})
};

struct Booking : BookingRecord {
  std::shared_ptr<const BookingSpec> spec;
  std::optional<Ticket> extending;

  [[nodiscard]] BookingKey key() const { return spec->key; }
  [[nodiscard]] std::optional<std::size_t> index_of(const std::string& name) const;
  [[nodiscard]] bool has_begun() const;
  [[nodiscard]] bool is_over() const;
  // With no go by then, the part's resources are given back.
  [[nodiscard]] Time cut_off_of(std::size_t part) const;
};

}  // namespace tutti::agent
