#include "core/net/async_connection.hpp"

#include "core/net/proxy_tunnel.hpp"
#include "core/net/socket.hpp"

namespace tutti::net {

struct AsyncConnection::Connection {
  Connection(EventLoop& loop, zmq::context_t& context, const BrokerEndpoint& endpoint,
             const Handlers& handlers)
      : dealer(context, endpoint),
        messages(
            loop, dealer.socket,
            [&handlers](auto& frames) { handlers.on_message(frames.back().to_string_view()); },
            handlers.after_batch),
        events(loop, dealer.monitor, [&handlers](auto& event) {
          event_of(event).kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? handlers.on_refusal()
                                                                  : handlers.on_disconnect();
        }) {}

  DealerSocket dealer;
  SocketReader messages;
  SocketReader events;
};

struct AsyncConnection::State {
  State(EventLoop& its_loop, const BrokerEndpoint& endpoint, Handlers its_handlers)
      : loop(its_loop), tunnel(endpoint), handlers(std::move(its_handlers)) {}

  EventLoop& loop;
  ProxyTunnel tunnel;
  Handlers handlers;
  zmq::context_t context;
  std::unique_ptr<Connection> connection;
};

AsyncConnection::AsyncConnection(EventLoop& loop, const BrokerEndpoint& endpoint, Handlers handlers)
    : state_(std::make_unique<State>(loop, endpoint, std::move(handlers))) {
  reconnect();
}

AsyncConnection::~AsyncConnection() = default;

bool AsyncConnection::send(std::string_view bytes) {
  state_->connection->messages.check_again();
  return state_->connection->dealer.send(bytes);
}

void AsyncConnection::reconnect() {
  state_->connection = std::make_unique<Connection>(state_->loop, state_->context, state_->tunnel.entrance(),
                                                    state_->handlers);
}

std::optional<ProxyFailure> AsyncConnection::proxy_failure() const { return state_->tunnel.failure(); }

}  // namespace tutti::net
