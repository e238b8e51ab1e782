#include "core/process/background_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "core/process/files.hpp"
#include "core/process/spawn.hpp"

namespace tutti {

BackgroundProcess::BackgroundProcess(std::vector<std::string> argv, Variables env,
                                     const std::filesystem::path& log) {
  const auto file = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  pid_ = spawn({.argv = std::move(argv), .env = std::move(env), .output = file.get(), .errors = file.get()});
}

BackgroundProcess::~BackgroundProcess() {
  for (const int number : {SIGTERM, SIGKILL}) {
    signal(number);
    signal(SIGCONT);
    wait(Seconds{5});
  }
}

void BackgroundProcess::signal(int number) const {
  if (!exit_code_) kill(pid_, number);
}

std::optional<int> BackgroundProcess::wait(Millis timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (int status = 0; !exit_code_; std::this_thread::sleep_for(Millis{2})) {
    if (waitpid(pid_, &status, WNOHANG) == pid_) exit_code_ = exit_code_of(status);
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  return exit_code_;
}

}  // namespace tutti
