// What a broker answers while it does not lead: as a standby, or as a leader that has been without its store
// for too long.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/members/members.hpp"
#include "core/net/server.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

// `leader` is that broker's address, if there is one to send members on to.
client::Refusal not_leader_refusal(std::string text, std::optional<std::string> leader = {});
client::Refusal no_database_refusal();

// A client from before standbys gets no answer, as if its broker were down. It would report the refusal as
// final, though an earlier try may yet be carried out.
std::optional<client::Reply> reply_with(const client::Refusal& refusal, std::string_view encoded_request);

// Gives a user that reply, or tells an agent the same.
void turn_away(net::Server& server, const Members& members, const net::IncomingMessage& message,
               const client::Refusal& refusal);

}  // namespace tutti::broker
