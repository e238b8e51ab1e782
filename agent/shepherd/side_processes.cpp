#include "agent/shepherd/side_processes.hpp"

#include <csignal>
#include <stdexcept>

namespace tutti::agent {

SideProcesses::Started SideProcesses::start(const Invocation& command) {
  Pipe exit;
  const std::scoped_lock lock(mutex_);
  if (is_closed_) throw std::runtime_error("the part is ending");
  const pid_t pid = spawn(command);
  running_[pid] = {std::move(exit.writer), command.has_terminal};
  return {pid, std::move(exit.reader)};
}

void SideProcesses::signal(pid_t pid, int signal) {
  const std::scoped_lock lock(mutex_);
  if (running_.contains(pid)) ::kill(-pid, signal);
}

void SideProcesses::note_exit(pid_t pid, int exit_code) {
  const std::scoped_lock lock(mutex_);
  if (const auto ended = running_.extract(pid))
    write_all(ended.mapped().exit.get(), std::string(1, static_cast<char>(exit_code)));
}

void SideProcesses::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  for (const auto& [pid, process] : running_) {
    if (process.has_terminal) ::kill(-pid, SIGHUP);
  }
}

}  // namespace tutti::agent
