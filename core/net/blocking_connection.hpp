// A command's connection to the broker. It blocks, and needs no event loop.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/model/time.hpp"
#include "core/net/endpoint.hpp"

namespace tutti::net {

struct ReceiveResult {
  enum class Kind {
    message,
    timeout,       // the time ran out, or a signal arrived
    disconnected,  // the connection was cut and is being made again: repeat what is unanswered. A wrong
                   // broker key looks like this too
    key_refused,   // the broker does not know this key
  };

  Kind kind = Kind::timeout;
  std::string bytes;
};

class BlockingConnection {
 public:
  // Throws InputError for a bad URL.
  explicit BlockingConnection(const BrokerEndpoint& endpoint);
  ~BlockingConnection();

  // Queued until there is a connection. False if it was dropped: 2048 are queued, or it is too large.
  bool send(std::string_view bytes);

  ReceiveResult receive(Millis timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Only shakes hands, which disturbs no session of the same key. Nothing if the broker admitted it.
std::optional<ReceiveResult::Kind> find_handshake_error(const BrokerEndpoint& endpoint, Millis timeout);

}  // namespace tutti::net
