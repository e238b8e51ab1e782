// One cluster's holds and bookings, as a state machine: events and the time go in, and effects come out.
// It reaches no clock, socket or disk, so the agent, the fault simulation and replay all run this code.
//
// Between two calls of step(), searches stop once they have used a quarter of one search's budget. The rest
// wait for a later step, so heartbeats and the messages that need no search, such as go and stop, are never
// far behind.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "agent/ledger/site_view.hpp"
#include "agent/ledger/stored_launches.hpp"
#include "core/model/record.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::agent {

// What the daemon must do after a step, in this order. No frame may be sent, and no command passed to the
// back end, before the writes are on disk.
struct LedgerEffects {
  std::vector<Record> writes;  // to be stored in one transaction
  bool reconnect = false;      // the broker has been silent: rebuild the connection before sending
  std::vector<peer::AgentFrame> frames;
  std::vector<BackendCommand> commands;
  SiteRefresh refresh;
  std::vector<LogRead> log_reads;
  std::vector<TransferCommand> transfers;
  std::vector<std::pair<BookingKey, std::size_t>>
      to_attach;            // the parts whose shepherds are to listen for calls
  bool has_joined = false;  // a session has begun, so the daemon reports the folders that it keeps
  std::vector<LogLine> log;
  Instant wake = never;  // call step() again by then
};

class Ledger {
 public:
  // `seed` must differ from one start to the next. The ledger greets the broker only after the first call of
  // on_site_view() or on_site_unreachable(). `stored` need not have the records of `launch_kind`: back ends
  // read those through `read_record`.
  Ledger(LedgerSettings settings, std::span<const Record> stored, std::uint64_t seed,
         RecordReader read_record = {});
  ~Ledger();

  void receive(peer::BrokerFrame frame, Instant now);

  void on_event(BackendEvent event, Instant now);
  void on_site_view(SiteView view, Instant now);
  // The back end has just read all of its latest view from the site, so deferred holds can go ahead.
  void on_site_confirmed(Instant now);

  // The batch system does not answer. Until the next view, the cluster takes no new bookings.
  void on_site_unreachable(std::string why, Instant now);

  // Gives the result of one of a step's `log_reads`.
  void finish_log_read(Ticket ticket, std::variant<client::Refusal, client::Log> result);

  void report_transfer(peer::TransferStatus status);

  // Call this after each batch of the calls above, and at the `wake` of the previous step.
  LedgerEffects step(Instant now);

  // Whether the booking is committed and not yet over. Whatever a back end keeps for any other booking is a
  // leak, and can be swept away.
  [[nodiscard]] bool has_booking(BookingKey key) const;

  // How much work all searches have done since the ledger was made.
  [[nodiscard]] Steps search_steps_spent() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tutti::agent
