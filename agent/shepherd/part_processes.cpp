#include "agent/shepherd/part_processes.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/shepherd/event_waiter.hpp"
#include "core/model/signals.hpp"
#include "core/process/process_table.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds warn_again{1};
constexpr Millis kill_again{100};
constexpr Seconds time_to_terminate{3};  // for the site to take a SIGTERM for the tasks
constexpr Seconds time_to_kill{5};       // for a launcher to kill its tasks

}  // namespace

PartProcesses::PartProcesses(SiteLauncher launcher) : launcher_(std::move(launcher)) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void PartProcesses::add_launcher(pid_t command) {
  add(command);
  spared_.insert(command);
}

void PartProcesses::warn(const std::string& signal, WarningSignal::Target target) {
  warned_ = target;
  warning_ = signal;
  next_warning_ = {};
}

// The launcher's tasks are signalled first, so that a task which a script starts in answer to
// its own SIGTERM is not hit.
void PartProcesses::stop() {
  if (stage_ != StopStage::running) return;
  side_.close();
  if (may_have_tasks(descendants(SIGTERM))) run_helper(Helper::terminate, launcher_.terminate);
  enter(StopStage::terminating_tasks);
}

Instant PartProcesses::advance() {
  const bool has_children = reap();
  if (stage_ == StopStage::running) {
    if (!warning_.empty() && time_now() >= next_warning_) send_warning();
    return warning_.empty() ? never : next_warning_;
  }
  if (!has_children && !await_tasks()) enter(StopStage::over);
  if (stage_ == StopStage::over) return never;

  if (stage_ == StopStage::terminating_tasks && (!is_running(Helper::terminate) || time_now() >= deadline()))
    terminate_processes();
  if (stage_ == StopStage::in_grace && time_now() >= deadline()) kill_tasks();
  drop_idle_helpers();
  if (stage_ != StopStage::killing) return deadline();

  kill_processes();
  return time_now() + kill_again;
}

std::optional<int> PartProcesses::exit_code() const {
  if (first_failure_ == 0 && !commands_.empty()) return {};
  return first_failure_;
}

// Returns whether any child is left.
bool PartProcesses::reap() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
    spared_.erase(ended);
    side_.note_exit(ended, exit_code_of(status));
    if (commands_.erase(ended) > 0 && first_failure_ == 0) first_failure_ = exit_code_of(status);
    const auto helper = helpers_.extract(ended);
    if (helper && helper.mapped() == Helper::warn && status == 0) warning_.clear();
  }
  return ended == 0;
}

// The warning goes only to processes that handle it, since it would kill a wrapping shell or a `sleep`.
void PartProcesses::send_warning() {
  next_warning_ = time_now() + warn_again;
  if (is_running(Helper::warn)) return;
  const std::optional<int> signal = signal_number(warning_);
  if (!signal) return warning_.clear();

  using enum WarningSignal::Target;
  Descendants found =
      warned_ == batch_script ? Descendants{{commands_.begin(), commands_.end()}} : descendants(*signal);
  if (warned_ == steps) std::erase_if(found.direct, [this](pid_t pid) { return commands_.contains(pid); });
  if (warned_ != batch_script && may_have_tasks(found) && !launcher_.warn.empty()) {
    std::vector<std::string> command = launcher_.warn;
    command.push_back(warning_);
    run_helper(Helper::warn, std::move(command));
  }
  std::erase_if(found.direct, [&](pid_t pid) { return !handles_signal(pid, *signal); });
  signal_each(found.direct, *signal);
  if (!found.direct.empty()) warning_.clear();
}

void PartProcesses::terminate_processes() {
  Descendants found = descendants(SIGTERM);
  spare_filters(found, SIGTERM);
  signal_each(found.direct, SIGTERM);
  signal_each(found.direct, SIGCONT);
  signal_each(found.indirect, SIGCONT);
  enter(StopStage::in_grace);
}

// A launcher is not killed yet but left to wait for its tasks, so that the part does not end before they do.
void PartProcesses::kill_tasks() {
  spared_.clear();
  if (!run_helper(Helper::kill, launcher_.kill)) signal_each(descendants(SIGKILL).launchers, SIGTERM);
  enter(StopStage::killing);
}

void PartProcesses::kill_processes() const {
  if (time_now() >= deadline()) return kill_descendants();
  signal_each(descendants(SIGKILL).direct, SIGKILL);
}

// Returns whether there is now something to wait for.
bool PartProcesses::await_tasks() {
  if (std::exchange(awaited_, true) || (stage_ == StopStage::killing && time_now() >= deadline()))
    return false;
  return run_helper(Helper::await, launcher_.await);
}

// A controller that does not answer must not hold up a part whose tasks are known to be gone.
void PartProcesses::drop_idle_helpers() const {
  if (helpers_.empty() || !spared_.empty() || !launcher_.await.empty()) return;
  const Descendants found = descendants(SIGKILL);
  if (found.direct.empty() && found.launchers.empty()) kill_descendants();
}

Instant PartProcesses::deadline() const {
  if (stage_ == StopStage::terminating_tasks) return stage_began_ + time_to_terminate;
  return stage_began_ + (stage_ == StopStage::in_grace ? grace_ : time_to_kill);
}

void PartProcesses::enter(StopStage stage) {
  stage_ = stage;
  stage_began_ = time_now();
}

// Runs one of the launcher's commands, in the batch job's own environment and not the part's `env`.
// Returns whether it was started.
bool PartProcesses::run_helper(Helper helper, std::vector<std::string> argv) {
  if (argv.empty()) return false;
  try {
    helpers_[spawn({.argv = std::move(argv), .env = own_environment(), .errors = STDERR_FILENO})] = helper;
    return true;
  } catch (const std::system_error& error) {
    fmt::print(stderr, "tutti-shepherd: {}\n", error.what());
    return false;
  }
}

bool PartProcesses::is_running(Helper helper) const {
  return std::ranges::any_of(helpers_, [helper](const auto& entry) { return entry.second == helper; });
}

Descendants PartProcesses::descendants(int signal) const {
  std::set<pid_t> spared = spared_;
  for (const auto& [pid, helper] : helpers_) spared.insert(pid);
  std::vector<std::string> launchers = launcher_.other_names;
  launchers.push_back(launcher_.name);
  return sort_descendants(signal, launchers, spared);
}

bool PartProcesses::may_have_tasks(const Descendants& found) const {
  return found.has_site_tasks || !launcher_.await.empty();
}

}  // namespace tutti::agent
