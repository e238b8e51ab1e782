// A connection to the broker that is driven by an event loop.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "core/net/endpoint.hpp"
#include "core/net/loop.hpp"

namespace tutti::net {

class AsyncConnection {
 public:
  struct Handlers {
    std::function<void(std::string_view bytes)> on_message;
    Callback after_batch;
    // Called when the broker refuses this side's key. Nothing more is tried until reconnect().
    Callback on_refusal;
    // Called when the connection is cut. It is made again by itself.
    Callback on_disconnect = [] {};
  };

  // Throws InputError for a bad URL.
  AsyncConnection(EventLoop& loop, const BrokerEndpoint& endpoint, Handlers handlers);
  ~AsyncConnection();

  // Queues the message until there is a connection. Returns false if the message was dropped, because it is
  // too large or the queue is full.
  bool send(std::string_view bytes);

  // Drops the connection and every queued message, and connects again. Do not call this from a handler.
  void reconnect();

  [[nodiscard]] std::optional<ProxyFailure> proxy_failure() const;

 private:
  struct Connection;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net
