#include "core/net/blocking_connection.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/net/proxy_tunnel.hpp"
#include "core/net/socket.hpp"

namespace tutti::net {

struct BlockingConnection::State {
  explicit State(const BrokerEndpoint& endpoint) : tunnel(endpoint), dealer(context, tunnel.entrance()) {}

  ProxyTunnel tunnel;
  zmq::context_t context;
  DealerSocket dealer;
};

BlockingConnection::BlockingConnection(const BrokerEndpoint& endpoint)
    : state_(std::make_unique<State>(endpoint)) {}
BlockingConnection::~BlockingConnection() = default;

bool BlockingConnection::send(std::string_view bytes) { return state_->dealer.send(bytes); }

void BlockingConnection::await_any(std::span<BlockingConnection* const> connections, Millis timeout) {
  std::vector<zmq_pollitem_t> sockets;
  for (const BlockingConnection* connection : connections) {
    DealerSocket& dealer = connection->state_->dealer;
    sockets.insert(sockets.end(),
                   {{dealer.socket.handle(), 0, ZMQ_POLLIN, 0}, {dealer.monitor.handle(), 0, ZMQ_POLLIN, 0}});
  }
  zmq_poll(sockets.data(), static_cast<int>(sockets.size()), std::max(timeout, Millis{0}).count());
}

ReceiveResult BlockingConnection::receive(Millis timeout) {
  await_any(std::array{this}, timeout);
  DealerSocket& dealer = state_->dealer;
  if (const auto frames = receive_frames(dealer.socket); !frames.empty()) {
    return {ReceiveResult::Kind::message, frames.back().to_string()};
  }
  const auto event = receive_event(dealer.monitor);
  if (!event) return {};
  return {event->kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? ReceiveResult::Kind::key_refused
                                                         : ReceiveResult::Kind::disconnected};
}

std::optional<ProxyFailure> BlockingConnection::proxy_failure() const { return state_->tunnel.failure(); }

HandshakeResult try_handshake(const BrokerEndpoint& endpoint, Millis timeout) {
  const ProxyTunnel tunnel(endpoint);
  zmq::context_t context;
  DealerSocket dealer(context, tunnel.entrance(), ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
  zmq_pollitem_t monitor{dealer.monitor.handle(), 0, ZMQ_POLLIN, 0};
  if (zmq_poll(&monitor, 1, timeout.count()) <= 0) return {ReceiveResult::Kind::timeout, tunnel.failure()};
  const int event = event_of(receive_frames(dealer.monitor)).kind;
  if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return {};
  return {event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? ReceiveResult::Kind::key_refused
                                                   : ReceiveResult::Kind::disconnected,
          tunnel.failure()};
}

}  // namespace tutti::net
