#include "broker/daemon/not_leader.hpp"

#include "broker/daemon/request_scan.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {

client::Refusal not_leader_refusal(bool store_is_up, const std::optional<std::string>& leader) {
  const std::string text = leader        ? "this broker is a standby; the leader is at " + *leader
                           : store_is_up ? "this broker is a standby, and none leads just now"
                                         : "this broker is waiting for its database";
  return {client::RefusalKind::busy, text, client::RefusalCause::not_leader, leader};
}

void turn_away(net::Server& server, const Members& members, const net::IncomingMessage& message,
               const client::Refusal& refusal) try {
  const Member* sender = members.find(message.key);
  if (sender == nullptr || sender->role != client::Role::cluster) {
    server.send(message.route, wire::encode(client::Reply{peek_ticket(message.bytes), refusal}));
    return;
  }
  server.send(message.route,
              wire::encode(peer::BrokerFrame{.session = wire::decode_agent_frame(message.bytes).session,
                                             .sent = net::wall_clock(),
                                             .messages = {peer::Reset{true, refusal.leader}}}));
} catch (const DecodeError&) {  // NOLINT(bugprone-empty-catch): the leader will tell the agent
}

}  // namespace tutti::broker
