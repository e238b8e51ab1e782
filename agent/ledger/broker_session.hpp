// The agent's end of its session with the broker: greeting the broker, checking the order of its frames, and
// starting again after a gap or a silence.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/ledger.hpp"
#include "core/protocol/session.hpp"

namespace tutti::agent {

class BrokerSession {
 public:
  BrokerSession(const LedgerSettings& settings, std::uint64_t seed)
      : heartbeat_(settings.heartbeat), store_location_(settings.store_location), nonce_(seed) {}

  // Returns the frame's messages that the ledger should act on. There are none if the frame is from another
  // session or out of order, and only relayed requests are taken from a broker that is behind. A Welcome
  // among the messages means that a new session has begun.
  std::vector<peer::ToAgent> admit(peer::BrokerFrame frame, Instant now);

  // Without a session the message is dropped, and the report that opens the next session makes up for it.
  void send(peer::ToBroker message, std::size_t payload = 0);

  // Adds the frames, heartbeats and hellos that are due to `effects`, and lowers its `wake` to the next one.
  void flush(Instant now, LedgerEffects& effects);

  // The position in the latest frame that came from a broker that was not behind.
  peer::HistoryPosition last_seen;

 private:
  void break_session();

  Millis heartbeat_;
  std::string store_location_;
  std::uint64_t nonce_;
  std::optional<peer::Session<peer::ToBroker>> session_;
  bool broker_is_behind_ = false;
  Instant next_hello_{};
  int unanswered_hellos_ = 0;
};

}  // namespace tutti::agent
