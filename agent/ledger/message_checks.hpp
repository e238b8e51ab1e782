// Checks each message from the broker before the ledger acts on it. The rest of the ledger relies on what is
// checked here, so a faulty broker cannot stop the agent.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/protocol/peer.hpp"

namespace tutti::agent {

// Says what is wrong with the message, if anything. A grace, a lease or a timeout that is out of range is cut
// to fit instead, so that a job can still be stopped.
std::optional<std::string_view> check_message(peer::ToAgent& message);

// The answer that refuses the message, if the broker waits for one.
std::optional<peer::ToBroker> refusal_of(const peer::ToAgent& message, const std::string& why);

}  // namespace tutti::agent
