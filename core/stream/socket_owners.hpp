// Finds out which account is behind a TCP socket on this host. A program that a user wrote cannot show a key,
// so this is how Tutti keeps other accounts from its ports, and from posing as its server.
#pragma once

#include <cstdint>
#include <optional>

#include "core/stream/sockets.hpp"

namespace tutti::stream {

enum class Owner { this_account, another_account, not_on_this_host };

// Who made the connection from one address to the other. Linux forgets the owner of a socket once it is
// closed. Such a socket counts as this account's only while no other person has a process on the host.
Owner owner_of_connection(const HostAndPort& from, const HostAndPort& to);

struct Listener {
  HostAndPort address;  // at which to dial it
  std::uint64_t inode = 0;
};

// This account's socket that listens on the port, if there is one.
std::optional<Listener> own_listener_on(int port);

}  // namespace tutti::stream
