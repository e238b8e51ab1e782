// The broker's socket: encrypted, open only to known keys, and never blocked by a peer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/net/keys.hpp"
#include "core/net/loop.hpp"

namespace tutti::net {

// Valid during the callback only.
struct IncomingMessage {
  std::string_view key;    // the sender's public key, proved by the handshake
  std::string_view route;  // its connection, for replies
  std::string_view bytes;
};

class Server {
 public:
  struct Handlers {
    // Asked at each handshake. A connection outlives its key's revocation, so check each message's key too.
    std::function<bool(std::string_view key)> admits;
    std::function<void(const IncomingMessage&)> on_message;
    Callback after_batch;
  };

  // Throws std::runtime_error if it cannot listen. A port of * takes any that is free.
  Server(EventLoop& loop, const std::string& url, const KeyPair& keys, Handlers handlers);
  ~Server();

  // False if it was dropped: the peer is gone or has stopped reading, or the message is too large.
  bool send(std::string_view route, std::string bytes);

  // With the port that it got.
  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net
