#include "core/net/blocking_connection.hpp"

#include <algorithm>
#include <array>

#include "core/net/socket.hpp"

namespace tutti::net {

struct BlockingConnection::State {
  explicit State(const BrokerEndpoint& dial) : line(context, dial) {}

  zmq::context_t context;
  Line line;
};

BlockingConnection::BlockingConnection(const BrokerEndpoint& dial) : state_(std::make_unique<State>(dial)) {}
BlockingConnection::~BlockingConnection() = default;

bool BlockingConnection::send(std::string_view bytes) { return state_->line.send(bytes); }

ReceiveResult BlockingConnection::receive(Millis timeout) {
  Line& line = state_->line;
  std::array<zmq_pollitem_t, 2> sockets{
      {{line.socket.handle(), 0, ZMQ_POLLIN, 0}, {line.monitor.handle(), 0, ZMQ_POLLIN, 0}}};
  zmq_poll(sockets.data(), sockets.size(), std::max(timeout, Millis{0}).count());

  if (const auto frames = receive_frames(line.socket); !frames.empty()) {
    return {ReceiveResult::Kind::message, frames.back().to_string()};
  }
  const auto event = receive_frames(line.monitor);
  if (event.empty()) return {};
  return {Line::kind_of(event) == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? ReceiveResult::Kind::key_refused
                                                                  : ReceiveResult::Kind::disconnected};
}

std::optional<ReceiveResult::Kind> find_handshake_error(const BrokerEndpoint& dial, Millis timeout) {
  zmq::context_t context;
  Line line(context, dial, ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
  zmq_pollitem_t monitor{line.monitor.handle(), 0, ZMQ_POLLIN, 0};
  if (zmq_poll(&monitor, 1, timeout.count()) <= 0) return ReceiveResult::Kind::timeout;
  const int event = Line::kind_of(receive_frames(line.monitor));
  if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return {};
  return event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? ReceiveResult::Kind::key_refused
                                                  : ReceiveResult::Kind::disconnected;
}

}  // namespace tutti::net
