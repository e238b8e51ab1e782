// An agent's connection to the broker.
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
    Callback on_refusal;  // of its key. Nothing more is tried until reconnect()
  };

  // Throws InputError for a bad URL.
  AsyncConnection(EventLoop& loop, BrokerEndpoint endpoint, Handlers handlers);
  ~AsyncConnection();

  // Queued until there is a connection. False if it was dropped: the queue is full, or it is too large.
  bool send(std::string_view bytes);

  // Drops the connection and all that is queued, and dials again. Not from within a handler.
  void reconnect();

 private:
  struct Connection;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net
