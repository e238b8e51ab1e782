#include "core/net/async_connection.hpp"

#include "core/net/socket.hpp"

namespace tutti::net {

struct AsyncConnection::Connection {
  Connection(EventLoop& loop, zmq::context_t& context, const BrokerEndpoint& dial, const Handlers& handlers)
      : line(context, dial),
        messages(
            loop, line.socket,
            [&handlers](auto& frames) { handlers.on_message(frames.back().to_string_view()); },
            handlers.after_batch),
        events(loop, line.monitor, [&handlers](auto& event) {
          if (Line::kind_of(event) == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) handlers.on_refusal();
        }) {}

  Line line;
  Pump messages;
  Pump events;
};

struct AsyncConnection::State {
  EventLoop& loop;
  BrokerEndpoint dial;
  Handlers handlers;
  zmq::context_t context;
  std::unique_ptr<Connection> connection;
};

AsyncConnection::AsyncConnection(EventLoop& loop, BrokerEndpoint dial, Handlers handlers)
    : state_(std::make_unique<State>(State{loop, std::move(dial), std::move(handlers)})) {
  reconnect();
}

AsyncConnection::~AsyncConnection() = default;

bool AsyncConnection::send(std::string_view bytes) {
  state_->connection->messages.look_again();
  return state_->connection->line.send(bytes);
}

void AsyncConnection::reconnect() {
  state_->connection =
      std::make_unique<Connection>(state_->loop, state_->context, state_->dial, state_->handlers);
}

}  // namespace tutti::net
