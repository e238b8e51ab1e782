#include "core/process/free_port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include "core/process/files.hpp"

namespace tutti {

int free_loopback_port() {
  const Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Descriptor client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  // The accepted end of the connection is closed first, which leaves the port in TIME_WAIT.
  if (setsockopt(server.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(server.get(), generic, size) != 0 || getsockname(server.get(), generic, &size) != 0 ||
      listen(server.get(), 1) != 0 || connect(client.get(), generic, size) != 0 ||
      !Descriptor(accept4(server.get(), nullptr, nullptr, SOCK_CLOEXEC)))
    throw_errno("finding a free port");
  return ntohs(address.sin_port);
}

}  // namespace tutti
