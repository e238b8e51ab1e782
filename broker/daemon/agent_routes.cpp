#include "broker/daemon/agent_routes.hpp"

#include <algorithm>

#include "core/protocol/session.hpp"

namespace tutti::broker {
namespace {

std::optional<std::uint64_t> hello_nonce(const peer::AgentFrame& frame) {
  const auto* hello = frame.messages.empty() ? nullptr : std::get_if<peer::Hello>(&frame.messages.front());
  return hello ? std::optional{hello->nonce} : std::nullopt;
}

}  // namespace

bool AgentRoutes::admit(const std::string& cluster, std::string_view route, const peer::AgentFrame& frame,
                        Instant now) {
  Agent& agent = agents_[cluster];
  if (route != agent.route && is_duplicate(agent, frame, now)) return false;
  agent.route = route;
  agent.session = frame.session;
  agent.last_heard = now;
  return true;
}

std::string_view AgentRoutes::route_of(const std::string& cluster) const {
  const auto found = agents_.find(cluster);
  return found == agents_.end() ? std::string_view{} : found->second.route;
}

// Judges a frame that has come on another connection than the first agent's.
bool AgentRoutes::is_duplicate(Agent& first, const peer::AgentFrame& frame, Instant now) const {
  const bool in_session = first.session != 0;
  // Nobody else knows the session's id, so the first agent has only reconnected.
  if (in_session && frame.session == first.session) return false;
  // A host that crashes leaves its connection open, so silence must count as well.
  if (now - first.last_heard >=
      std::min<Millis>(timing_.down_after, peer::heartbeats_until_redial * timing_.heartbeat))
    return false;
  // An agent that was refused before stays so, which gives the first one the time to restart.
  const auto nonce = hello_nonce(frame);
  if (nonce && nonce == first.duplicate_nonce) return true;
  if (!in_session || !is_connected_(first.route)) return false;
  if (nonce) first.duplicate_nonce = nonce;
  return true;
}

}  // namespace tutti::broker
