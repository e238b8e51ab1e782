// Keeps track of the connections of the broker's listening socket, which ZeroMQ hides. Only this folder
// includes this header.
//
// ZeroMQ addresses a peer by a routing id, which another peer may claim once the first has gone. So the table
// gives each connection a route that is never used again, and forgets the route when the connection closes.
//
// ZeroMQ also sets no bound on the frames of one message, and hands over none before the last has come. So
// the table compares what has been received on each connection with what ZeroMQ has handed over,
// and cuts a connection where the difference is too large.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <zmq.hpp>

#include "core/net/loop.hpp"
#include "core/net/shared_port.hpp"

namespace tutti::net {

class ConnectionTable {
 public:
  using UnsentBytes = std::atomic<std::size_t>;  // ZeroMQ's thread counts it down

  struct Connection {
    int descriptor = -1;
    std::uint64_t first_handshake = 0;  // earlier handshakes were made on other connections
    std::string route;                  // empty until its first message
    std::string routing_id;
    std::uint64_t read_bytes = 0;  // of the messages that were handed over, as they were on the wire
    std::size_t max_unread_bytes = 0;
    std::shared_ptr<const SharedPort::ByteCount> received_bytes;  // null if it bypassed the port
    std::shared_ptr<UnsentBytes> unsent_bytes = std::make_shared<UnsentBytes>(0);
  };

  // Make the table before `router` listens. A new connection may have `max_unread_bytes` waiting.
  ConnectionTable(EventLoop& loop, zmq::context_t& context, zmq::socket_t& router, const SharedPort& port,
                  std::size_t max_unread_bytes, std::function<void(std::string_view route)> on_cut);
  ConnectionTable(const ConnectionTable&) = delete;
  ~ConnectionTable();

  // Call this for each handshake that is admitted. ZeroMQ must attach the route to the connection's messages.
  std::string new_route(std::string_view key);

  // Counts a message as read. Returns its connection, or null if that has closed.
  Connection* note_message(std::string_view route, std::string_view routing_id, const zmq::message_t& body);

  // Null if the connection had closed by the last update().
  Connection* find(std::string_view route);

  // Takes note of every connection that ZeroMQ has accepted or closed so far.
  void update();

  void cut(const Connection& connection);

 private:
  void forget(int descriptor);
  void cut_overfull_connections();

  zmq::socket_t& router_;
  const SharedPort& port_;
  zmq::socket_t monitor_;
  std::size_t max_unread_bytes_;
  std::function<void(std::string_view route)> on_cut_;
  std::uint64_t handshakes_ = 0;
  std::map<int, Connection> by_descriptor_;
  std::map<std::string, Connection*, std::less<>> by_route_;
  Timer check_;
};

}  // namespace tutti::net
