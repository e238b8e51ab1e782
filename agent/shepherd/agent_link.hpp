// A part's way to the broker: a stream to its agent, which checks the part's key and passes the stream on.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/stream/messages.hpp"

namespace tutti::agent {

struct AgentLink {
  std::function<std::string()> url;  // it changes when the agent restarts
  PartRun part;
  std::string key;

  // Throws LinkError.
  [[nodiscard]] stream::Stream open(stream::Request request, const std::stop_token& stop) const;
};

// Calls `attempt` until it throws neither LinkError nor a refusal that is busy, or until a stop is requested.
// `on_delay` hears of each such failure.
void keep_trying(const std::function<void()>& attempt,
                 const std::function<void(const std::string& why)>& on_delay, const std::stop_token& stop);

}  // namespace tutti::agent
