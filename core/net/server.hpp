// The broker's listening socket. It is encrypted, admits only known keys, and never blocks on a slow peer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/net/keys.hpp"
#include "core/net/loop.hpp"

namespace tutti::net {

// These views are valid only during the callback.
struct IncomingMessage {
  std::string_view key;    // the sender's public key, proved by the handshake
  std::string_view route;  // identifies the sender's connection, for send()
  std::string_view bytes;
};

class Server {
 public:
  struct Handlers {
    // Called at each handshake. A connection stays open after its key is revoked, so check each
    // message's key too.
    std::function<bool(std::string_view key)> admits;
    std::function<void(const IncomingMessage&)> on_message;
    Callback after_batch;
  };

  // Throws std::runtime_error if the server cannot listen. With * as the port, the server
  // takes any free port.
  Server(EventLoop& loop, const std::string& url, const KeyPair& keys, Handlers handlers);
  ~Server();

  // Returns false if the message was dropped: it is too large, or the peer has gone or has stopped reading.
  bool send(std::string_view route, std::string bytes);

  // Returns the address that the server listens on, with the real port in place of a *.
  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net
