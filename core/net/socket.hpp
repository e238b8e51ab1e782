// The ZeroMQ code that Server, AsyncConnection and BlockingConnection share. Only this folder
// includes this header.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <zmq.hpp>

#include "core/net/endpoint.hpp"
#include "core/net/loop.hpp"
#include "core/process/files.hpp"

namespace tutti::net {

// Makes a socket with bounded queues and frames, which does not linger when it is closed. ZeroMQ's own
// heartbeats stay off, because with a full queue they abort libzmq 4.3. Tutti's protocol has its own.
zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, std::string_view url = {});

// Whether the other side accepts a frame of this size. On a larger frame it closes the connection
// without saying why.
bool fits_in_frame(std::size_t size);

// Returns the frames of the next message, or no frames if no message is waiting. Only a hostile peer sends
// more than a few frames in a message, and those come a part at a time.
std::vector<zmq::message_t> receive_frames(zmq::socket_t& socket);

// Returns a socket on which ZeroMQ reports these events of `socket`. Call stop_monitor() before closing it,
// or ZeroMQ's thread would block on sending an event.
zmq::socket_t open_monitor(zmq::context_t& context, zmq::socket_t& socket, int events);
void stop_monitor(zmq::socket_t& socket);

struct SocketEvent {
  int kind = 0;        // a ZMQ_EVENT constant
  int descriptor = 0;  // of the connection, if one was accepted or closed
};

SocketEvent event_of(const std::vector<zmq::message_t>& frames);
std::optional<SocketEvent> receive_event(zmq::socket_t& monitor);

// Hands a socket's messages to a callback, a bounded batch at a time.
class SocketReader {
 public:
  using OnFrames = std::function<void(std::vector<zmq::message_t>&)>;

  SocketReader(EventLoop& loop, zmq::socket_t& socket, OnFrames on_frames, Callback after_batch = [] {});

  // Call this after each send. ZeroMQ's descriptor is edge-triggered, and a send can consume the edge that
  // announced an incoming message.
  void check_again() { again_.set_soon(); }

 private:
  void drain();

  zmq::socket_t& socket_;
  OnFrames on_frames_;
  Callback after_batch_;
  Timer again_;
  // A copy of ZeroMQ's descriptor. ZeroMQ closes its own on another thread, which TSan takes for a race.
  Descriptor descriptor_;
  ReadWatch watch_;
};

// An encrypted DEALER socket that is connected to the broker, and a monitor socket that reports when the key
// is refused or the connection is cut.
struct DealerSocket {
  DealerSocket(zmq::context_t& context, const BrokerEndpoint& endpoint, int more_events = 0);
  DealerSocket(const DealerSocket&) = delete;
  ~DealerSocket();

  bool send(std::string_view bytes);

  zmq::socket_t socket;
  zmq::socket_t monitor;
};

}  // namespace tutti::net
