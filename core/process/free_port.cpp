#include "core/process/free_port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include "core/process/files.hpp"

namespace tutti {

int free_loopback_port() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
    throw_errno("finding a free port");
  return ntohs(address.sin_port);
}

}  // namespace tutti
