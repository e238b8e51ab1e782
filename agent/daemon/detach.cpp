#include "agent/daemon/detach.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/daemon/daemon.hpp"
#include "core/model/text.hpp"
#include "core/process/files.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {
namespace {

// cron would mail whatever is printed.
void tell_a_person(const std::string& text) {
  if (::isatty(STDERR_FILENO) != 0) fmt::print(stderr, "{}\n", printable(text));
}

void leave_terminal(const std::filesystem::path& log) {
  const Descriptor output = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(output.get(), stream);
  std::filesystem::current_path("/");
}

}  // namespace

ExitStatus run_detached(AgentConfig config) {
  const std::filesystem::path log = config.state / "agent.log";
  const std::filesystem::path pid_file = config.state / "agent.pid";
  Pipe started;
  const pid_t child = ::fork();
  if (child < 0) throw_errno("cannot start the agent");
  if (child > 0) {
    started.writer = {};
    if (read_up_to(started.reader.get(), 1).empty()) {
      int status = 0;
      ::waitpid(child, &status, 0);
      return static_cast<ExitStatus>(exit_code_of(status));
    }
    tell_a_person(fmt::format("the agent runs with pid {}, and logs to {}", child, log.string()));
    return ExitStatus::done;
  }

  ::setsid();
  try {
    AgentDaemon daemon(std::move(config));
    replace_file(pid_file, fmt::format("{}\n", ::getpid()), 0600);
    leave_terminal(log);
    write_all(std::exchange(started.writer, {}).get(), "!");
    daemon.run();
    std::filesystem::remove(pid_file);
  } catch (const StoreInUse&) {
    tell_a_person("the agent is running already");
  }
  return ExitStatus::done;
}

}  // namespace tutti::agent
