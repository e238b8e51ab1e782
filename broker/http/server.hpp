// An HTTP server with a thread for each connection, so that a slow client holds up nobody and handlers can
// simply block.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "broker/http/exchange.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/stream_threads.hpp"
#include "core/stream/tls.hpp"

namespace tutti::http {

struct ServerSettings {
  std::optional<stream::Certificate> certificate;  // without one, it speaks plain HTTP
  std::size_t max_connections = 4096;
  // The time for a handshake and a first request's head; between requests; and for the rest of an exchange,
  // unless its handler gives the connection more.
  Seconds time_to_ask{10};
  Seconds idle_time{60};
  Seconds time_to_answer{30};
};

class Server {
 public:
  // It must respond, or throw. A Problem becomes the response, unless that has begun.
  using Handler = std::function<void(Exchange&)>;

  // Throws std::system_error if it cannot listen.
  Server(const stream::HostAndPort& address, ServerSettings settings, Handler handler);

  [[nodiscard]] const stream::HostAndPort& address() const { return address_; }
  // For later connections. Any thread may call this.
  void reload(ServerSettings settings);

 private:
  void serve(stream::Stream& stream, const std::stop_token& stop);
  void converse(stream::Stream& stream, Connection& connection, const ServerSettings& settings);

  Handler handler_;
  stream::HostAndPort address_;
  std::mutex mutex_;  // guards `settings_`
  ServerSettings settings_;
  ConnectionTable connections_;
  stream::StreamThreads threads_;
};

}  // namespace tutti::http
