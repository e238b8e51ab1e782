// Runs a program and exchanges data with it under a timeout. These calls block, so a daemon makes them on
// a separate thread.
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
  // Empty if the process did not end in time and had to be killed. What the process did is then unknown.
  std::optional<int> exit_code;
  std::string output;
  std::string errors;
};

class ChildProcess {
 public:
  // Starts the program, with its streams connected to this object, but for an input that it is given. Throws
  // as spawn() does.
  explicit ChildProcess(Invocation command);
  ChildProcess(const ChildProcess&) = delete;

  // Kills the program's process group, if the program is still running.
  ~ChildProcess();

  // Sends one line and returns the line that answers it, or nothing if the program ended or took too long.
  std::optional<std::string> ask(const std::string& line, const WaitLimit& limit);

  // Sends `input`, closes the program's standard input, and waits for the program to end.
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

// Whether a process of the account can reach and enter the directory. Returns true if the test cannot be run.
bool can_enter(const Account& account, const std::filesystem::path& directory);

}  // namespace tutti
