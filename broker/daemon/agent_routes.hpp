// Which connection is each cluster's agent on? A second agent may have been started with a cluster's key. It
// has a calendar of its own and would book the cluster twice, so it is ignored while the first one is there.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/clusters/settings.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::broker {

class AgentRoutes {
 public:
  using IsConnected = std::function<bool(std::string_view route)>;

  // `timing` must outlive the object.
  AgentRoutes(const Timing& timing, IsConnected is_connected)
      : timing_(timing), is_connected_(std::move(is_connected)) {}

  // Returns false if the frame comes from a second agent. Otherwise `route` is the cluster's from now on.
  [[nodiscard]] bool admit(const std::string& cluster, std::string_view route, const peer::AgentFrame& frame,
                           Instant now);

  // Empty if the cluster's agent has not been heard.
  [[nodiscard]] std::string_view route_of(const std::string& cluster) const;

  void forget(const std::string& cluster) { agents_.erase(cluster); }

 private:
  struct Agent {
    std::string route;
    std::uint64_t session = 0;  // of its last frame, or 0 if that was a hello
    Instant last_heard{};
    std::optional<std::uint64_t> duplicate_nonce;  // in the last hello that was refused
  };

  [[nodiscard]] bool is_duplicate(Agent& first, const peer::AgentFrame& frame, Instant now) const;

  const Timing& timing_;
  IsConnected is_connected_;
  std::map<std::string, Agent> agents_;
};

}  // namespace tutti::broker
