// What an agent stores of a committed booking.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/orders.hpp"
#include "core/protocol/booking.hpp"

namespace tutti {

struct PartRecord {
  peer::PartStatus status;  // its `kept_until` passes its end while an extension is undecided
  Size charge;
  std::optional<StartSignal> cue;
  std::optional<Time> kill_by;  // set once it has been told to stop

  // The back end tells these again after a restart.
  bool prepared = false;
  std::optional<Instant> waiting_since;

  [[nodiscard]] bool ended() const { return status.phase == peer::PartPhase::ended; }
  [[nodiscard]] bool may_be_running() const { return cue && !ended(); }
  TUTTI_FIELDS(status, charge, cue, kill_by)
};

struct BookingRecord {
  std::optional<Time> kept_from;
  Seconds patience{0};
  std::vector<BookingKey> replaces;
  std::vector<PartRecord> parts;
  bool estimated = false;  // a placeholder whose start is not yet known
  bool released = false;   // forget it as soon as nothing runs
  bool secured = false;
  std::optional<std::string> trouble;
  bool for_good = false;
  std::optional<PendingReason> cause;

  TUTTI_FIELDS(kept_from, patience, replaces, parts, estimated, released, secured, trouble, for_good, cause)
};

struct Booking : BookingRecord {
  std::shared_ptr<const Contract> contract;
  std::optional<Ticket> extending;

  [[nodiscard]] BookingKey key() const { return contract->key; }
  [[nodiscard]] std::optional<std::size_t> index_of(const std::string& name) const;
  [[nodiscard]] bool has_begun() const;
  [[nodiscard]] bool is_over() const;
  // With no go by then, the part's resources are given back.
  [[nodiscard]] Time cut_off_of(std::size_t part) const;
};

}  // namespace tutti
