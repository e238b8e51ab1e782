#include "core/net/client.hpp"

#include <algorithm>
#include <array>

#include "core/net/socket.hpp"

namespace tutti::net {

struct Client::State {
  explicit State(const Dial& dial) : line(context, dial) {}

  zmq::context_t context;
  Line line;
};

Client::Client(const Dial& dial) : state_(std::make_unique<State>(dial)) {}
Client::~Client() = default;

bool Client::send(std::string_view bytes) { return state_->line.send(bytes); }

Received Client::receive(Millis timeout) {
  Line& line = state_->line;
  std::array<zmq_pollitem_t, 2> sockets{
      {{line.socket.handle(), 0, ZMQ_POLLIN, 0}, {line.monitor.handle(), 0, ZMQ_POLLIN, 0}}};
  zmq_poll(sockets.data(), sockets.size(), std::max(timeout, Millis{0}).count());

  if (const auto frames = receive_frames(line.socket); !frames.empty()) {
    return {Received::Kind::message, frames.back().to_string()};
  }
  const auto event = receive_frames(line.monitor);
  if (event.empty()) return {};
  return {Line::tells_of_refusal(event) ? Received::Kind::refused : Received::Kind::broken};
}

}  // namespace tutti::net
