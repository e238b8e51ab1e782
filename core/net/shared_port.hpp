// Lets ZeroMQ and streams share the broker's addresses, so that a site's firewall needs to allow only one.
// Only this folder includes this header.
//
// ZeroMQ cannot take over a connection that another has accepted. So a thread accepts them all and looks at
// the first byte. It hands over those that begin as TLS does, and copies the others' bytes to and from
// ZeroMQ's own, private socket. No stream's bytes pass through that thread, so none can delay a go.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/process/files.hpp"

namespace tutti::net {

class SharedPort {
 public:
  using ByteCount = std::atomic<std::uint64_t>;

  // ZeroMQ listens at an ipc://@NAME. `on_stream` is called on the port's thread.
  SharedPort(std::string zeromq_url, std::function<void(Descriptor)> on_stream);
  ~SharedPort();

  // Returns the URL, with the real port. Throws std::system_error.
  std::string listen_on(const std::string& url);

  // Counts what ZeroMQ has been sent on a connection that it accepted. Null if that is not one of this
  // port's.
  [[nodiscard]] std::shared_ptr<const ByteCount> bytes_received_by(int zeromq_socket) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net
