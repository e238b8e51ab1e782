// Finds the broker that leads. It asks all of them at once, so one that is dead or frozen costs no time, and
// it also asks any that a standby names.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "client/session/settings.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/requests/errors.hpp"

namespace tutti::client {

class LeaderSearch {
 public:
  struct Leader {
    std::string url;
    std::unique_ptr<net::BlockingConnection> connection;
  };

  // The addresses that standbys name are added to the settings, which must outlive the search.
  explicit LeaderSearch(ClientSettings& settings) : settings_(settings) {}

  // Call this until it returns a leader. Each call waits for a moment at most. Throws
  // KeyNotEnrolled.
  std::optional<Leader> poll();

  // Says what each broker has answered, for when the time is up.
  [[nodiscard]] BrokerUnreachable failure() const;

 private:
  using SteadyClock = std::chrono::steady_clock;

  struct Candidate : Leader {
    SteadyClock::time_point dial_at;
    std::optional<SteadyClock::time_point> key_refused_since;
    int disconnects = 0;
    std::string answer;
  };

  void dial(Candidate& candidate) const;
  bool turns_out_to_lead(Candidate& candidate);

  ClientSettings& settings_;
  std::vector<Candidate> candidates_;
};

// Searches until the deadline, and returns the leader's URL. Throws BrokerUnreachable, KeyNotEnrolled, or
// Interrupted after a stop.
std::string find_leader(ClientSettings& settings, std::chrono::steady_clock::time_point deadline,
                        const std::stop_token& stop);

// A frozen broker keeps its connections open, so nothing would end a stream that may be idle for ever. This
// thread calls `on_replaced` once the broker at `url` has ceased to answer as the leader, and another does.
std::jthread watch_leader(ClientSettings settings, std::string url, std::function<void()> on_replaced);

KeyNotEnrolled key_not_enrolled(const net::BrokerEndpoint& broker);

}  // namespace tutti::client
