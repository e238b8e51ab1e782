#include "core/net/connection_table.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include "core/model/text.hpp"
#include "core/net/socket.hpp"

namespace tutti::net {
namespace {

constexpr Millis check_interval{50};

// CURVE adds 33 bytes to a frame (ZeroMQ RFC 26), which then gets a short or a long header (RFC 23).
std::size_t size_on_wire(std::size_t size) {
  const std::size_t encrypted = size + 33;
  return encrypted + (encrypted <= 255 ? 2 : 9);
}

std::uint64_t handshake_of(std::string_view route) {
  return parse_digits(route.substr(route.find(' ') + 1)).value_or(0);
}

}  // namespace

ConnectionTable::ConnectionTable(EventLoop& loop, zmq::context_t& context, zmq::socket_t& router,
                                 const SharedPort& port, std::size_t max_unread_bytes,
                                 std::function<void(std::string_view)> on_cut)
    : router_(router),
      port_(port),
      monitor_(open_monitor(context, router, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED)),
      max_unread_bytes_(max_unread_bytes),
      on_cut_(std::move(on_cut)),
      check_(loop, [this] { cut_overfull_connections(); }) {
  check_.set_soon();
}

ConnectionTable::~ConnectionTable() { stop_monitor(router_); }

std::string ConnectionTable::new_route(std::string_view key) {
  update();
  return fmt::format("{} {}", key, handshakes_++);
}

ConnectionTable::Connection* ConnectionTable::note_message(std::string_view route,
                                                           std::string_view routing_id,
                                                           const zmq::message_t& body) {
  // A message can outlast its connection, whose descriptor a later connection may have by now.
  const auto found = by_descriptor_.find(zmq_msg_get(body.handle(), ZMQ_SRCFD));
  if (found == by_descriptor_.end() || handshake_of(route) < found->second.first_handshake) return nullptr;
  Connection& connection = found->second;
  if (connection.route.empty()) {
    connection.route = route;
    connection.routing_id = routing_id;
    by_route_[connection.route] = &connection;
  }
  connection.read_bytes += size_on_wire(body.size());
  return &connection;
}

ConnectionTable::Connection* ConnectionTable::find(std::string_view route) {
  const auto found = by_route_.find(route);
  return found == by_route_.end() ? nullptr : found->second;
}

void ConnectionTable::update() {
  while (const auto event = receive_event(monitor_)) {
    forget(event->descriptor);
    if (event->kind != ZMQ_EVENT_ACCEPTED) continue;
    by_descriptor_[event->descriptor] = {.descriptor = event->descriptor,
                                         .first_handshake = handshakes_,
                                         .max_unread_bytes = max_unread_bytes_,
                                         .received_bytes = port_.bytes_received_by(event->descriptor)};
  }
}

// ZeroMQ owns the descriptor. It sees the connection end, drops any unfinished message and closes it.
void ConnectionTable::cut(const Connection& connection) {
  const int descriptor = connection.descriptor;
  shutdown(descriptor, SHUT_RDWR);
  on_cut_(connection.route);
  forget(descriptor);
}

void ConnectionTable::forget(int descriptor) {
  if (const auto known = by_descriptor_.extract(descriptor)) by_route_.erase(known.mapped().route);
}

void ConnectionTable::cut_overfull_connections() {
  update();
  for (auto next = by_descriptor_.begin(); next != by_descriptor_.end();) {
    const Connection& connection = (next++)->second;
    if (connection.received_bytes == nullptr ||
        *connection.received_bytes > connection.read_bytes + connection.max_unread_bytes)
      cut(connection);
  }
  check_.set_after(check_interval);
}

}  // namespace tutti::net
