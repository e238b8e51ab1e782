// The broker's end of one cluster's session, and what it knows of that cluster's health.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/clusters/lineage.hpp"
#include "broker/clusters/settings.hpp"
#include "core/protocol/session.hpp"

namespace tutti::broker {

// How far an agent's clock is ahead. Delay only ever lowers a sample, so the best is the highest recent one.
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
  // A session that the agent has yet to take up. The old one stands meanwhile, as the hello may be stale.
  struct Invitation {
    std::uint64_t nonce = 0;
    std::uint64_t session = 0;
    peer::HistoryPosition last_seen;
    Lineage::Relation relation{};
    bool behind = false;
  };

  std::string name;
  bool enrolled = true;
  std::optional<Invitation> invitation;
  Invitation joined;
  std::optional<std::uint64_t> displaced_nonce;  // of the process whose session the present one took
  std::optional<std::uint64_t> rival_nonce;      // of a second process with this key
  std::optional<peer::Session<peer::ToAgent>> session;
  bool awaits_batch = false;  // nothing that its session has to send is urgent
  Instant last_heard{};       // or when the broker started
  Instant watched_since{};    // silence from before a stall of the broker's own proves nothing
  Instant joined_at{};
  bool ever_heard = false;

  peer::Inventory inventory;  // kept while it is away
  Vacancy vacancy;
  ClockOffset clock;
  Millis round_trip{0};
  Instant lagging_until{};  // a question has gone unanswered for too long
  bool answered_late = false;

  bool up = false;              // it can take bookings
  std::uint64_t gained_at = 0;  // the scheduler's epoch when it last had something back

  // Commands get through, though it may not be up.
  [[nodiscard]] bool is_reachable() const { return session && !joined.behind; }
  [[nodiscard]] Instant silent_since() const { return std::max(last_heard, watched_since); }
  [[nodiscard]] bool is_lagging(Instant now) const { return now < lagging_until; }
  [[nodiscard]] bool estimates() const { return inventory.guarantee == Guarantee::estimated; }

  // The first start that a plan made now could meet: probe, hold, commit and barrier each take a round trip.
  [[nodiscard]] Time soonest(Instant now) const { return next_second(now + 4 * round_trip) + inventory.lead; }

  [[nodiscard]] bool is_fit(const Timing& timing) const;
  [[nodiscard]] std::string why_down(const Timing& timing) const;
};

}  // namespace tutti::broker
