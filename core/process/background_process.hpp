// Runs a program in the background for as long as an object exists. `tutti demo` and the tests start
// their daemons this way.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/model/launch.hpp"

namespace tutti {

class BackgroundProcess {
 public:
  // The program's output and errors are appended to `log`. Throws as spawn() does.
  BackgroundProcess(std::vector<std::string> argv, Variables env, const std::filesystem::path& log);
  BackgroundProcess(const BackgroundProcess&) = delete;

  // Sends SIGTERM, and SIGKILL if the process is still running five seconds later.
  ~BackgroundProcess();

  void signal(int number) const;

  // Returns the exit code, or nothing if the process has not ended within the timeout.
  std::optional<int> wait(Millis timeout);

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

}  // namespace tutti
