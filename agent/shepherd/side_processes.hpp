// The processes that a shepherd's other threads start beside the part's command, as for `tutti exec`. The
// main thread reaps every child, so it passes their exit codes on through this.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "core/process/files.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {

class SideProcesses {
 public:
  struct Started {
    pid_t pid = 0;
    Descriptor exit;  // gives the exit code as one byte
  };

  // Throws std::runtime_error if it cannot be run, or if the part is being stopped.
  Started start(const Invocation& command);

  // Sends the signal to the process's group, unless the process has ended.
  void signal(pid_t pid, int signal);

  void note_exit(pid_t pid, int exit_code);

  // Starts no more, and hangs up on those that have a terminal, since a shell there ignores SIGTERM.
  void close();
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  struct Running {
    Descriptor exit;
    bool has_terminal = false;
  };

  std::mutex mutex_;
  std::map<pid_t, Running> running_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace tutti::agent
