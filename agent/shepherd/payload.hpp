// A part's processes: its command, and all that descends from it, even what has left its session.
#pragma once

#include <optional>
#include <set>

#include "agent/shepherd/folder.hpp"
#include "agent/shepherd/output.hpp"

namespace tutti::agent {

class Payload {
 public:
  // Makes this process the one that inherits orphans.
  Payload();

  // Throws std::system_error, perhaps with some copies started.
  void start(const Plan& plan, const Cue& cue, const PartFolder& folder, const Output& output);

  // Collects those that have ended. Returns whether any process is left.
  bool reap();

  // Known once every copy of the command has succeeded, or one has failed.
  [[nodiscard]] std::optional<int> exit_code() const;

  // Only to those that listen for it, since it would kill a wrapping shell or a `sleep`.
  // Returns whether any did.
  static bool warn(int signal);
  static void signal_everything(int signal);

 private:
  std::set<pid_t> commands_;  // still running
  int first_failure_ = 0;
};

}  // namespace tutti::agent
