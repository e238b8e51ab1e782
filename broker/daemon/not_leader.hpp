// What a broker answers while it does not lead: as a standby, or as a leader that has been without its store
// for too long.
#pragma once

#include <optional>
#include <string>

#include "core/members/members.hpp"
#include "core/net/server.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

// `leader` is that broker's address, if there is known to be one.
client::Refusal not_leader_refusal(bool store_is_up, const std::optional<std::string>& leader);

// Gives a user that refusal, or tells an agent the same.
void turn_away(net::Server& server, const Members& members, const net::IncomingMessage& message,
               const client::Refusal& refusal);

}  // namespace tutti::broker
