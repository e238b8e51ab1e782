// One cluster's holds and bookings, as a state machine: events and the time go in, and effects come out.
// It reaches no clock, socket or disk, so the agent, the fault simulation and replay all run this code.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/model/record.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::agent {

// Carry these out in order: nothing may be sent or ordered before the writes are on disk.
struct LedgerEffects {
  std::vector<Record> writes;  // one transaction
  bool reconnect = false;      // the broker has been silent: rebuild the connection before sending
  std::vector<peer::AgentFrame> frames;
  std::vector<BackendCommand> commands;
  SiteRefresh refresh;
  std::vector<LogRead> log_reads;
  std::vector<LogLine> log;
  Instant wake = never;  // call step() again by then
};

class Ledger {
 public:
  // `seed` must differ from one start to the next. The ledger greets the broker once it has had news of
  // its site, good or bad.
  Ledger(LedgerSettings settings, std::span<const Record> stored, std::uint64_t seed);
  ~Ledger();

  void receive(peer::BrokerFrame frame, Instant now);
  void on_event(BackendEvent news, Instant now);
  void on_site_view(SiteView view, Instant now);
  // All of the last view has just been read from the site.
  void on_site_confirmed(Instant now);

  // The site's scheduler does not answer. Until the next view, the cluster takes no new bookings.
  void on_site_unreachable(std::string why, Instant now);

  void finish_log_read(Ticket ticket, std::variant<client::Refusal, client::Log> result);

  // Call after any batch of the above, and at `wake`.
  LedgerEffects step(Instant now);

  // Whatever the back end holds for any other booking is a leak, to be swept.
  [[nodiscard]] bool has_booking(BookingKey key) const;

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace tutti::agent
