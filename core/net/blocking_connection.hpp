// A connection to the broker for programs without an event loop, such as the `tutti` command.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/model/time.hpp"
#include "core/net/endpoint.hpp"

namespace tutti::net {

struct ReceiveResult {
  enum class Kind {
    message,
    timeout,  // the time ran out, or a signal arrived
    // The connection was cut and is being made again, so repeat any request that is unanswered. A wrong
    // broker key has this result too.
    disconnected,
    key_refused,  // the broker does not know this key
  };

  Kind kind = Kind::timeout;
  std::string bytes;
};

class BlockingConnection {
 public:
  // Throws InputError for a bad URL.
  explicit BlockingConnection(const BrokerEndpoint& endpoint);
  ~BlockingConnection();

  // Queues the message until there is a connection. Returns false if the message was dropped, because it is
  // too large or 2048 messages are already queued.
  bool send(std::string_view bytes);

  ReceiveResult receive(Millis timeout);
  // Returns once receive() has something on any of them, or after the timeout.
  static void await_any(std::span<BlockingConnection* const> connections, Millis timeout);

  [[nodiscard]] std::optional<ProxyFailure> proxy_failure() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct HandshakeResult {
  std::optional<ReceiveResult::Kind> error;  // nothing if the broker admitted the key
  std::optional<ProxyFailure> proxy_failure;
};

// Makes a handshake and sends nothing, so that an agent that is running with the same key is not disturbed.
HandshakeResult try_handshake(const BrokerEndpoint& endpoint, Millis timeout);

}  // namespace tutti::net
