#include "core/process/spawn.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <array>
#include <csignal>
#include <cstring>

#include "core/model/text.hpp"
#include "core/process/files.hpp"

namespace tutti {
namespace {

enum class SpawnStep : int { streams, directory, account, program };

struct SpawnFailure {
  SpawnStep step;
  int cause;
};

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool switch_account(const Account& account) {
  if (account.uid == ::geteuid()) return true;
  return ::setgroups(account.groups.size(), account.groups.data()) == 0 && ::setgid(account.gid) == 0 &&
         ::setuid(account.uid) == 0;
}

// Older kernels, such as RHEL 8's, have no close_range(), and older C libraries no function for it.
void close_the_rest_on_exec() {
  const Descriptor folder(::open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 4096> entries;
  for (long size = 0; (size = ::syscall(SYS_getdents64, folder.get(), entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      const auto number = parse_digits(entry->d_name).value_or(0);
      if (number > STDERR_FILENO) ::fcntl(static_cast<int>(number), F_SETFD, FD_CLOEXEC);
      at += entry->d_reclen;
    }
  }
}

// Runs between fork and exec, where nothing may allocate memory. Returns only on failure, with
// the step that failed.
SpawnStep exec_in_child(const Invocation& command, char** argv, char** env, int dev_null) {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  if (!command.shares_group) command.own_session ? ::setsid() : ::setpgid(0, 0);
  int stream = STDIN_FILENO;
  for (const int given : {command.input, command.output, command.errors}) {
    if (::dup2(given < 0 ? dev_null : given, stream++) < 0) return SpawnStep::streams;
  }
  if (command.has_terminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0) return SpawnStep::streams;
  close_the_rest_on_exec();
  if (::chdir(command.directory.c_str()) != 0) return SpawnStep::directory;
  if (command.account && !switch_account(*command.account)) return SpawnStep::account;

  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (command.program >= 0) {
    ::fexecve(command.program, argv, env);
    return SpawnStep::program;
  }
  char** own = std::exchange(environ, env);
  ::execvp(argv[0], argv);
  environ = own;
  if (errno == ENOENT) ::execvpe(argv[0], argv, env);
  return SpawnStep::program;
}

std::string describe(SpawnStep step, const Invocation& command) {
  if (step == SpawnStep::directory) return "cannot enter " + command.directory.string();
  if (step == SpawnStep::account) return "cannot become " + command.account->name;
  return "cannot run " + command.argv.front();
}

// Blocks all signals across the fork, so that none of this process's handlers runs in the child.
pid_t fork_with_signals_blocked() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = ::fork();
  if (child != 0) ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return child;
}

}  // namespace

pid_t spawn(const Invocation& command) {
  if (command.argv.empty()) throw std::system_error(EINVAL, std::generic_category(), "no command to run");
  std::vector<std::string> assignments;
  for (const auto& [name, value] : command.env) assignments.emplace_back(name).append("=").append(value);
  std::vector<char*> argv = pointers_to(command.argv);
  std::vector<char*> env = pointers_to(assignments);
  const Descriptor dev_null = open_file("/dev/null", O_RDWR);
  Pipe failure_pipe;

  const pid_t child = fork_with_signals_blocked();
  if (child < 0) throw_errno(describe(SpawnStep::program, command));
  if (child == 0) {
    const SpawnFailure failure{exec_in_child(command, argv.data(), env.data(), dev_null.get()), errno};
    write_all(failure_pipe.writer.get(), {reinterpret_cast<const char*>(&failure), sizeof failure});
    ::_exit(127);
  }

  failure_pipe.writer = {};
  const std::string reported = read_up_to(failure_pipe.reader.get(), sizeof(SpawnFailure));
  if (reported.size() < sizeof(SpawnFailure)) return child;
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  SpawnFailure failure{};
  std::memcpy(&failure, reported.data(), sizeof failure);
  errno = failure.cause;
  throw_errno(describe(failure.step, command));
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::filesystem::path sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace tutti
