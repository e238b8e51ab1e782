#include "core/net/socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "core/model/error.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::net {
namespace {

constexpr int max_queued_messages = 2048;  // to or from one peer
constexpr std::size_t encryption_overhead = 64;
constexpr std::size_t batch_messages = 512;
constexpr Millis batch_time{10};
constexpr std::size_t max_frames_at_once = 64;

}  // namespace

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, std::string_view url) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::sndhwm, max_queued_messages);
  socket.set(zmq::sockopt::rcvhwm, max_queued_messages);
  socket.set(zmq::sockopt::maxmsgsize,
             static_cast<std::int64_t>(wire::largest_message + encryption_overhead));
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::ipv6, url.starts_with("tcp://["));
  return socket;
}

bool fits_in_frame(std::size_t size) { return size <= wire::largest_message; }

std::vector<zmq::message_t> receive_frames(zmq::socket_t& socket) {
  std::vector<zmq::message_t> frames;
  do {
    zmq::message_t frame;
    int size = 0;
    while ((size = zmq_msg_recv(frame.handle(), socket.handle(), ZMQ_DONTWAIT)) < 0 && errno == EINTR)
      continue;
    if (size < 0) break;
    frames.push_back(std::move(frame));
  } while (frames.back().more() && frames.size() < max_frames_at_once);
  return frames;
}

zmq::socket_t open_monitor(zmq::context_t& context, zmq::socket_t& socket, int events) {
  static std::atomic<std::uint64_t> monitors_made = 0;
  const std::string url = fmt::format("inproc://monitor-{}", ++monitors_made);
  zmq_socket_monitor(socket.handle(), url.c_str(), events);
  zmq::socket_t monitor = make_socket(context, zmq::socket_type::pair);
  monitor.set(zmq::sockopt::rcvhwm, 0);  // unbounded, since a full queue would block ZeroMQ's thread
  monitor.connect(url);
  return monitor;
}

void stop_monitor(zmq::socket_t& socket) { zmq_socket_monitor(socket.handle(), nullptr, 0); }

SocketEvent event_of(const std::vector<zmq::message_t>& frames) {
  std::uint16_t kind = 0;
  std::int32_t value = 0;
  std::memcpy(&kind, frames.front().data(), sizeof kind);
  std::memcpy(&value, frames.front().data<char>() + sizeof kind, sizeof value);
  return {kind, value};
}

std::optional<SocketEvent> receive_event(zmq::socket_t& monitor) {
  const auto frames = receive_frames(monitor);
  return frames.empty() ? std::nullopt : std::optional{event_of(frames)};
}

SocketReader::SocketReader(EventLoop& loop, zmq::socket_t& socket, OnFrames on_frames, Callback after_batch)
    : socket_(socket),
      on_frames_(std::move(on_frames)),
      after_batch_(std::move(after_batch)),
      again_(loop, [this] { drain(); }),
      descriptor_(fcntl(socket.get(zmq::sockopt::fd), F_DUPFD_CLOEXEC, 0)),
      watch_(loop, descriptor_.get(), [this] { drain(); }) {
  check_again();
}

void SocketReader::drain() {
  std::size_t messages = 0;
  const auto batch_end = std::chrono::steady_clock::now() + batch_time;
  for (auto frames = receive_frames(socket_); !frames.empty(); frames = receive_frames(socket_)) {
    on_frames_(frames);
    if (++messages == batch_messages || std::chrono::steady_clock::now() >= batch_end) {
      check_again();
      break;
    }
  }
  if (messages > 0) after_batch_();
}

DealerSocket::DealerSocket(zmq::context_t& context, const BrokerEndpoint& endpoint, int more_events)
    : socket(make_socket(context, zmq::socket_type::dealer, endpoint.url)),
      monitor(open_monitor(context, socket,
                           ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_DISCONNECTED | more_events)) {
  socket.set(zmq::sockopt::curve_serverkey, key_bytes(endpoint.broker_key));
  socket.set(zmq::sockopt::curve_publickey, key_bytes(endpoint.keys.public_key));
  socket.set(zmq::sockopt::curve_secretkey, key_bytes(endpoint.keys.secret_key));
  socket.set(zmq::sockopt::reconnect_ivl, 25);
  socket.set(zmq::sockopt::reconnect_ivl_max, 400);
  try {
    socket.connect(endpoint.url);
  } catch (const zmq::error_t& error) {
    throw InputError(
        fmt::format("cannot dial {}: {}; write it as tcp://HOST:PORT", endpoint.url, error.what()));
  }
}

DealerSocket::~DealerSocket() { stop_monitor(socket); }

bool DealerSocket::send(std::string_view bytes) {
  return fits_in_frame(bytes.size()) &&
         TEMP_FAILURE_RETRY(zmq_send(socket.handle(), bytes.data(), bytes.size(), ZMQ_DONTWAIT)) >= 0;
}

}  // namespace tutti::net
