// What a trial of the programs needs: a folder and processes that go away by themselves.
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
  // Its output and errors are appended to `log`. Throws as spawn does.
  BackgroundProcess(std::vector<std::string> argv, Variables env, const std::filesystem::path& log);
  BackgroundProcess(const BackgroundProcess&) = delete;

  // SIGTERM, and SIGKILL if that is not enough.
  ~BackgroundProcess();

  void signal(int number) const;

  // Its exit code, if it has ended by then.
  std::optional<int> wait(Millis timeout);

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

}  // namespace tutti
