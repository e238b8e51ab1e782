#include "tests/sites/slurm_steps.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>

#include "core/process/files.hpp"

namespace tutti::test {
namespace {

std::optional<pid_t> listener_on(const std::string& path) {
  const Descriptor caller(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::connect(caller.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0) {
    return {};
  }
  return peer.pid;
}

}  // namespace

std::vector<pid_t> step_daemons(const std::filesystem::path& spool) {
  std::vector<pid_t> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(spool, ignored)) {
    if (!entry.is_socket(ignored)) continue;
    if (const auto pid = listener_on(entry.path())) found.push_back(*pid);
  }
  return found;
}

}  // namespace tutti::test
