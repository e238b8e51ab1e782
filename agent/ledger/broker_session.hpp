// The agent's end of its session with the broker.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/ledger/ledger.hpp"
#include "core/protocol/session.hpp"

namespace tutti::agent {

class Uplink {
 public:
  Uplink(Millis heartbeat, std::uint64_t seed) : heartbeat_(heartbeat), nonce_(seed) {}

  // The messages to act on: none from another session, out of order, or from a broker that is behind.
  // A Welcome among them means that a new session has begun.
  std::vector<peer::ToAgent> admit(peer::BrokerFrame frame, Instant now);

  // Dropped without a session: the next one's report makes up for it.
  void send(peer::ToBroker message, std::size_t payload = 0);

  // Adds frames, heartbeats and greetings, and lowers `wake` to when more are due.
  void flush(Instant now, LedgerEffects& effects);

  // The latest point in its history that a trusted broker has spoken from.
  peer::HistoryPosition last_seen;

 private:
  void break_session();

  Millis heartbeat_;
  std::uint64_t nonce_;
  std::optional<peer::Session<peer::ToBroker>> session_;
  bool broker_is_behind_ = false;
  Instant next_hello_{};
  int unanswered_hellos_ = 0;
};

}  // namespace tutti::agent
