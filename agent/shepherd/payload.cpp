#include "agent/shepherd/payload.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/model/text.hpp"
#include "core/process/process_table.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {

Payload::Payload() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void Payload::start(const Plan& plan, const Cue& cue, const PartFolder& folder, const Output& output) {
  Invocation command{.argv = plan.command,
                     .env = own_environment(),
                     .directory = plan.workdir,
                     .output = output.standard_output(),
                     .errors = output.standard_error()};
  command.env["PWD"] = plan.workdir;
  for (const Variables* layer : {&plan.env, &cue.variables}) {
    for (const auto& [name, value] : *layer) command.env[name] = value;
  }
  if (!plan.attachment.empty()) {
    const std::filesystem::path file = std::filesystem::current_path() / folder.run() / "script";
    command.argv.push_back(file.lexically_normal());
  }

  if (plan.copies == 0) commands_.insert(spawn(command));
  const auto offset = cue.variables.find("TUTTI_NODE_OFFSET");
  const std::int64_t first = offset == cue.variables.end() ? 0 : parse_digits(offset->second).value_or(0);
  for (std::int64_t copy = 0; copy < plan.copies; ++copy) {
    command.env["TUTTI_NODE_RANK"] = std::to_string(first + copy);
    commands_.insert(spawn(command));
  }
}

bool Payload::reap() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
    if (commands_.erase(ended) > 0 && first_failure_ == 0) first_failure_ = exit_code_of(status);
  }
  return ended == 0;
}

std::optional<int> Payload::exit_code() const {
  if (first_failure_ == 0 && !commands_.empty()) return {};
  return first_failure_;
}

bool Payload::warn(int signal) {
  bool heard = false;
  for (const pid_t pid : descendants_of(std::array{::getpid()}, list_processes())) {
    if (listens_for(pid, signal)) heard |= ::kill(pid, signal) == 0;
  }
  return heard;
}

void Payload::signal_everything(int signal) {
  for (const pid_t pid : descendants_of(std::array{::getpid()}, list_processes())) ::kill(pid, signal);
}

}  // namespace tutti::agent
