// A part's processes: its command, all that descends from it even in another session, and the tasks that it
// starts through the site's launcher. This class warns them and stops them, and never blocks.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "agent/shepherd/descendants.hpp"
#include "agent/shepherd/messages.hpp"
#include "agent/shepherd/side_processes.hpp"

namespace tutti::agent {

class PartProcesses {
 public:
  // Makes this process the one that inherits orphans.
  explicit PartProcesses(SiteLauncher launcher = {});

  [[nodiscard]] SideProcesses& side() { return side_; }

  // Adds a child of this process that runs a copy of the command.
  void add(pid_t command) { commands_.insert(command); }

  // Adds a child that launches node shepherds, which are told to stop in another way. Nothing beneath it is
  // signalled until the grace ends.
  void add_launcher(pid_t command);

  // Sends the signal once, as soon as anything listens for it. An empty name takes a warning back.
  void warn(const std::string& signal, WarningSignal::Target target);

  // Sends SIGTERM now, and SIGKILL after the grace, which may be changed meanwhile.
  void stop();
  void set_grace(Seconds grace) { grace_ = grace; }

  // Reaps the children that have ended, and sends the signals that are due. Call it again after each SIGCHLD,
  // and no later than the time that it returns.
  Instant advance();

  // Known once every copy of the command has succeeded, or one has failed.
  [[nodiscard]] std::optional<int> exit_code() const;

  // Whether stop() was called and no process is left.
  [[nodiscard]] bool is_over() const { return stage_ == StopStage::over; }

 private:
  enum class StopStage { running, terminating_tasks, in_grace, killing, over };
  enum class Helper { warn, terminate, kill, await };

  bool reap();
  void send_warning();
  void terminate_processes();
  void kill_tasks();
  void kill_processes() const;
  [[nodiscard]] bool await_tasks();
  void drop_idle_helpers() const;
  [[nodiscard]] Instant deadline() const;
  void enter(StopStage stage);

  bool run_helper(Helper helper, std::vector<std::string> argv);
  [[nodiscard]] bool is_running(Helper helper) const;
  [[nodiscard]] Descendants descendants(int signal) const;
  [[nodiscard]] bool may_have_tasks(const Descendants& found) const;

  SiteLauncher launcher_;
  std::set<pid_t> commands_;  // still running
  SideProcesses side_;
  std::set<pid_t> spared_;
  std::map<pid_t, Helper> helpers_;  // the launcher's commands that are running
  int first_failure_ = 0;

  std::string warning_;  // the name of a warning signal that no process has been sent yet
  WarningSignal::Target warned_ = WarningSignal::Target::handlers;
  Instant next_warning_{};

  StopStage stage_ = StopStage::running;
  Instant stage_began_{};
  Seconds grace_ = forever;
  bool awaited_ = false;
};

}  // namespace tutti::agent
