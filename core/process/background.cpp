#include "core/process/background.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "core/process/files.hpp"
#include "core/process/spawn.hpp"

namespace tutti {

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "tutti-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_errno(pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Background::Background(std::vector<std::string> argv, Variables env, const std::filesystem::path& log) {
  const auto file = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  pid_ = spawn({.argv = std::move(argv), .env = std::move(env), .output = file.get(), .errors = file.get()});
}

Background::~Background() {
  for (const int number : {SIGTERM, SIGKILL}) {
    signal(number);
    signal(SIGCONT);
    wait(Seconds{5});
  }
}

void Background::signal(int number) const {
  if (!exit_code_) kill(pid_, number);
}

std::optional<int> Background::wait(Millis timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (int status = 0; !exit_code_; std::this_thread::sleep_for(Millis{2})) {
    if (waitpid(pid_, &status, WNOHANG) == pid_) exit_code_ = exit_code_of(status);
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  return exit_code_;
}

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
