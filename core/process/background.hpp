// What a trial of the programs needs: a folder and processes that go away by themselves.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/model/launch.hpp"

namespace tutti {

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

class Background {
 public:
  // Its output and errors are appended to `log`. Throws as spawn does.
  Background(std::vector<std::string> argv, Variables env, const std::filesystem::path& log);
  Background(const Background&) = delete;

  // SIGTERM, and SIGKILL if that is not enough.
  ~Background();

  void signal(int number) const;

  // Its exit code, if it has ended by then.
  std::optional<int> wait(Millis timeout);

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

// A TCP port on 127.0.0.1 that nothing was using a moment ago.
int free_loopback_port();

}  // namespace tutti
