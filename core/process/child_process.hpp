// Talks to a program under a time-out. These calls block, so a daemon makes them on a thread of their own.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/model/time.hpp"
#include "core/process/files.hpp"
#include "core/process/spawn.hpp"

namespace tutti {

inline constexpr std::size_t max_child_output = std::size_t{256} << 20;

struct WaitLimit {
  Millis timeout{0};
  std::stop_token stop;  // ends the wait early
};

struct ProcessResult {
  std::optional<int> exit_code;  // none if it had to be killed, when what it did is unknown
  std::string output;
  std::string errors;
};

class ChildProcess {
 public:
  // Takes over the command's streams. Throws as spawn does.
  explicit ChildProcess(Invocation command);
  ChildProcess(const ChildProcess&) = delete;

  // Kills its process group, if it is still running.
  ~ChildProcess();

  // Sends a line and returns the next one. Nothing if it ended or took too long.
  std::optional<std::string> ask(const std::string& line, const WaitLimit& limit);

  // Sends all of its input, and waits for its end.
  ProcessResult finish(std::string_view input, const WaitLimit& limit);

 private:
  enum class Until { line, end };
  using Deadline = std::chrono::steady_clock::time_point;

  bool exchange(std::string_view input, Until until, Deadline deadline, const std::stop_token& stop);

  Descriptor socket_;
  Descriptor errors_;
  pid_t pid_ = 0;
  std::string output_;
};

// Whether a process of that account can pass through to the directory. True if that cannot be tried.
bool can_enter(const Account& account, const std::filesystem::path& directory);

}  // namespace tutti
