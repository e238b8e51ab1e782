// What this folder's sockets share. Nothing outside it includes this.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <zmq.hpp>

#include "core/net/endpoint.hpp"
#include "core/net/loop.hpp"

namespace tutti::net {

// With bounded queues and frames, and no lingering. ZMTP heartbeats stay off: together with a full queue they
// abort libzmq 4.3, so the protocol has its own.
zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, std::string_view url = {});

// Would the other side accept a frame of this size? One that it would not cuts the connection unannounced.
bool fits_in_frame(std::size_t size);

// The frames of the next message, or none if no message waits.
std::vector<zmq::message_t> receive_frames(zmq::socket_t& socket);

// Hands a socket's messages to a callback, a bounded batch at a time.
class SocketReader {
 public:
  using OnFrames = std::function<void(std::vector<zmq::message_t>&)>;

  SocketReader(EventLoop& loop, zmq::socket_t& socket, OnFrames on_frames, Callback after_batch = [] {});

  // ZeroMQ's descriptor signals only changes, and a send may swallow one. So call this after each.
  void check_again() { again_.set_soon(); }

 private:
  void drain();

  zmq::socket_t& socket_;
  OnFrames on_frames_;
  Callback after_batch_;
  Timer again_;
  ReadWatch watch_;
};

// An encrypted connection to the broker, and a socket that tells when its key is refused or it breaks.
struct DealerSocket {
  DealerSocket(zmq::context_t& context, const BrokerEndpoint& endpoint, int more_events = 0);
  DealerSocket(const DealerSocket&) = delete;
  ~DealerSocket();

  bool send(std::string_view bytes);

  // Which ZMQ_EVENT a message from `monitor` tells of.
  static int kind_of(const std::vector<zmq::message_t>& event);

  zmq::socket_t socket;
  zmq::socket_t monitor;
};

}  // namespace tutti::net
