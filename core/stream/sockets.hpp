// Listens and dials by URL: tcp://HOST:PORT, ipc://PATH, or ipc://@NAME for a socket with no file.
#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "core/process/files.hpp"
#include "core/stream/stream.hpp"

namespace tutti::stream {

struct HostAndPort {
  std::string host;  // an IPv6 address has no brackets
  int port = 0;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string url() const { return "tcp://" + text(); }
  // How others dial this listener: by this host's name, if it listens on all of the host's addresses.
  [[nodiscard]] HostAndPort for_other_hosts() const;
  bool operator==(const HostAndPort&) const = default;
};

// Reads HOST:PORT, with or without tcp:// before it. A port that is absent or * is 0.
HostAndPort parse_host_and_port(std::string_view text);

// HOST may also be * or a network interface. Port 0, or ipc://@ with no name, takes any that is free. The
// socket does not block. Throws std::system_error.
Descriptor listen_on(const std::string& url);

// Returns no descriptor if no connection is waiting.
Descriptor accept_from(int listener);

// Throws LinkError.
Stream dial(const std::string& url, const std::stop_token& stop, Seconds timeout = Seconds{10});

// Sends small writes at once, and notices within two minutes that an idle peer has vanished.
void tune_connection(int socket);

// The address from which this host would reach that URL, or 127.0.0.1 if there is none.
std::string own_address_towards(const std::string& url);

// Where the socket is bound, as a URL and as a numeric address; and its peer's address.
std::string url_of(int socket);
HostAndPort own_address(int socket);
HostAndPort peer_address(int socket);

}  // namespace tutti::stream
