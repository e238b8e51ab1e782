// A part's processes: its command, all that descends from it, even what has left its session, and the tasks
// that it starts through the site's launcher. Warns them and stops them, and never blocks.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "agent/shepherd/descendants.hpp"
#include "agent/shepherd/folder.hpp"

namespace tutti::agent {

class Payload {
 public:
  // Makes this process the one that inherits orphans.
  explicit Payload(SiteLauncher launcher = {});

  // A child of this process that runs a copy of the command.
  void add(pid_t command) { commands_.insert(command); }

  // A child whose tasks are told to stop in another way. Nothing beneath it is signalled until the grace
  // ends.
  void add_launcher(pid_t command);

  // Sends the signal once, as soon as anything listens for it. An empty name takes a warning back.
  void warn(const std::string& signal);

  // SIGTERM now, and SIGKILL after the grace, which may change meanwhile.
  void stop();
  void set_grace(Seconds grace) { grace_ = grace; }

  // Collects those that have ended, and sends the signals that are due. Call it after each SIGCHLD, and by
  // the time that it returns.
  Instant advance();

  // Known once every copy of the command has succeeded, or one has failed.
  [[nodiscard]] std::optional<int> exit_code() const;

  // It was stopped, and nothing is left.
  [[nodiscard]] bool is_over() const { return stage_ == Stage::over; }

 private:
  enum class Stage { running, terminating_tasks, in_grace, killing, over };
  enum class Helper { warn, terminate, kill, await };

  bool reap();
  void send_warning();
  void terminate_processes();
  void kill_tasks();
  void kill_processes() const;
  [[nodiscard]] bool await_tasks();
  void drop_idle_helpers() const;
  [[nodiscard]] Instant deadline() const;
  void enter(Stage stage);

  bool run_helper(Helper helper, std::vector<std::string> argv);
  [[nodiscard]] bool is_running(Helper helper) const;
  [[nodiscard]] Descendants descendants(int signal) const;
  [[nodiscard]] bool may_have_tasks(const Descendants& found) const;

  SiteLauncher launcher_;
  std::set<pid_t> commands_;  // still running
  std::set<pid_t> spared_;
  std::map<pid_t, Helper> helpers_;  // the launcher's commands that are running
  int first_failure_ = 0;

  std::string warning_;  // not heard yet
  Instant next_warning_{};

  Stage stage_ = Stage::running;
  Instant stage_began_{};
  Seconds grace_ = forever;
  bool awaited_ = false;
};

}  // namespace tutti::agent
