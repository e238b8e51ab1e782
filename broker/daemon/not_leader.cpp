#include "broker/daemon/not_leader.hpp"

#include <utility>

#include "broker/daemon/request_scan.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {

client::Refusal not_leader_refusal(std::string text, std::optional<std::string> leader) {
  return {client::RefusalKind::busy, std::move(text), client::RefusalCause::not_leader, std::move(leader)};
}

client::Refusal no_database_refusal() {
  return not_leader_refusal("this broker is waiting for its database");
}

std::optional<client::Reply> reply_with(const client::Refusal& refusal, std::string_view encoded_request) {
  const RequestHead head = peek_head(encoded_request);
  return head.finds_leader ? std::optional{client::Reply{head.ticket, refusal}} : std::nullopt;
}

void turn_away(net::Server& server, const Members& members, const net::IncomingMessage& message,
               const client::Refusal& refusal) try {
  const Member* sender = members.find(message.key);
  if (sender == nullptr || sender->role != client::Role::cluster) {
    if (const auto reply = reply_with(refusal, message.bytes))
      server.send(message.route, wire::encode(*reply));
    return;
  }
  server.send(message.route,
              wire::encode(peer::BrokerFrame{.session = wire::decode_agent_frame(message.bytes).session,
                                             .sent = net::wall_clock(),
                                             .messages = {peer::Reset{true, refusal.leader}}}));
} catch (const DecodeError&) {  // NOLINT(bugprone-empty-catch): the leader will tell the agent
}

}  // namespace tutti::broker
