// What the broker knows of one cluster: its agent's session, its size, and whether it is healthy.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "broker/clusters/settings.hpp"
#include "broker/clusters/store_history.hpp"
#include "core/protocol/session.hpp"

namespace tutti::broker {

// Estimates how far an agent's clock is ahead of the broker's. A frame's time in transit can only lower a
// sample, so the best estimate is the highest of the recent samples.
class ClockOffset {
 public:
  void sample(Instant sent, Instant now);
  [[nodiscard]] Millis estimate() const { return std::max(current_, previous_); }

 private:
  Millis current_{0};
  Millis previous_{0};
  std::optional<Instant> period_began_;
};

struct Cluster {
  // An agent's hello, and the session that the broker offered in answer.
  struct Handshake {
    std::uint64_t nonce = 0;
    std::uint64_t session = 0;
    peer::HistoryPosition last_seen;
    StoreHistory::Relation relation{};
    bool broker_is_behind = false;  // the agent knows of decisions that the broker's store does not have
    std::string store_location;
  };

  std::string name;
  std::size_t index = 0;  // counts the clusters from 0, in the order in which the broker learnt of them
  bool enrolled = true;

  // A session that the agent has yet to take up. The old session stands meanwhile,
  // since the hello may be stale.
  std::optional<Handshake> offered;
  Handshake joined;                              // of the present session, or of the last one
  std::optional<std::uint64_t> displaced_nonce;  // of the agent process whose session the present one took
  std::optional<std::uint64_t> duplicate_nonce;  // of a second agent process that has this cluster's key
  std::optional<peer::Session<peer::ToAgent>> session;
  bool awaits_batch = false;  // none of the messages that wait to be sent to it is urgent

  Instant last_heard{};     // if it was never heard, when the broker started
  Instant watched_since{};  // when the broker last resumed from a stall; silence before that proves nothing
  Instant joined_at{};
  bool ever_heard = false;

  peer::Inventory inventory;  // kept while the agent is away
  Vacancy vacancy;            // what the agent last said is free from now on
  // Rises whenever the cluster's calendar may have changed in any other way than by a new hold.
  std::uint64_t revision = 0;
  ClockOffset clock;
  Millis round_trip{0};
  Instant lagging_until{};  // set when the cluster has left a question unanswered for too long
  bool answered_late = false;
  bool up = false;  // it can take bookings

  // Whether messages get through to the agent. The cluster may be down all the same, for a wrong clock, say.
  [[nodiscard]] bool is_reachable() const { return session && !joined.broker_is_behind; }
  [[nodiscard]] Instant silent_since() const { return std::max(last_heard, watched_since); }
  [[nodiscard]] bool is_lagging(Instant now) const { return now < lagging_until; }

  // Whether the site holds resources with placeholder jobs in its own queue,
  // and so can only estimate a start.
  [[nodiscard]] bool uses_placeholders() const { return inventory.guarantee == Guarantee::estimated; }

  // The first start that a plan made now could meet: probe, hold, commit and barrier each take a round trip.
  [[nodiscard]] Time earliest_start(Instant now) const {
    return next_second(now + 4 * round_trip) + inventory.lead;
  }

  [[nodiscard]] bool is_healthy(const Timing& timing) const;
  [[nodiscard]] std::string why_down(const Timing& timing) const;
};

}  // namespace tutti::broker
