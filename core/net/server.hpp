// The broker's listening socket. It is encrypted, admits only known keys, and never blocks on a slow peer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/net/keys.hpp"
#include "core/net/loop.hpp"
#include "core/process/files.hpp"

namespace tutti::net {

// These views are valid only during the callback.
struct IncomingMessage {
  std::string_view key;    // the sender's public key, proved by the handshake
  std::string_view route;  // names the sender's connection, and never another one
  std::string_view bytes;
};

// Returns the key of the peer that has, or had, this route.
std::string_view key_of_route(std::string_view route);

class Server {
 public:
  // A connection is cut once this much has arrived on it without being handed over as whole messages.
  static constexpr std::size_t usual_max_unread_bytes = std::size_t{32} << 20;

  struct Handlers {
    // Called at each handshake. A connection stays open after its key is revoked, so check each
    // message's key too.
    std::function<bool(std::string_view key)> admits;
    std::function<void(const IncomingMessage&)> on_message;
    Callback after_batch;
    // The limit for a connection of this key, once it has sent a message.
    std::function<std::size_t(std::string_view key)> max_unread_bytes = [](auto) {
      return usual_max_unread_bytes;
    };
    // Called when a connection is cut, for that limit or for a message of several frames. The key is empty if
    // the peer has sent no message.
    std::function<void(std::string_view key)> on_cut = [](auto) {};
    // Takes a connection that is for a stream. It is called on another thread.
    std::function<void(Descriptor)> on_stream = [](Descriptor) {};
  };

  // Throws std::runtime_error if the server cannot listen. With * as the port, the server
  // takes any free port.
  Server(EventLoop& loop, const std::string& url, const KeyPair& keys, Handlers handlers);
  ~Server();

  // Listens on a further address, or throws likewise.
  void listen_on(const std::string& url);

  // Returns false if the message was dropped: it is too large, or the peer has gone or has stopped reading.
  bool send(std::string_view route, std::string bytes);

  // Whether the connection is open, as far as this host knows.
  [[nodiscard]] bool is_connected(std::string_view route);

  // Returns the address that the server last began to listen on, with the real port in place of a *.
  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net
