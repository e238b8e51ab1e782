#include "core/process/spawn.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/process/files.hpp"

namespace tutti {
namespace {

enum class Stage : int { streams, directory, account, program };

struct Failure {
  Stage stage;
  int cause;
};

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool become(const Account& account) {
  if (account.uid == ::geteuid()) return true;
  return ::setgroups(account.groups.size(), account.groups.data()) == 0 && ::setgid(account.gid) == 0 &&
         ::setuid(account.uid) == 0;
}

// Runs between fork and exec, where nothing may allocate. Returns only if it failed.
Stage turn_into(const Invocation& command, char** argv, char** env, int nothing) {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  command.own_session ? ::setsid() : ::setpgid(0, 0);
  int stream = STDIN_FILENO;
  for (const int given : {command.input, command.output, command.errors}) {
    if (::dup2(given < 0 ? nothing : given, stream++) < 0) return Stage::streams;
  }
  ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  if (::chdir(command.directory.c_str()) != 0) return Stage::directory;
  if (command.account && !become(*command.account)) return Stage::account;

  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (command.program >= 0) {
    ::fexecve(command.program, argv, env);
    return Stage::program;
  }
  char** own = std::exchange(environ, env);
  ::execvp(argv[0], argv);
  environ = own;
  if (errno == ENOENT) ::execvpe(argv[0], argv, env);
  return Stage::program;
}

std::string describe(Stage stage, const Invocation& command) {
  if (stage == Stage::directory) return "cannot enter " + command.directory.string();
  if (stage == Stage::account) return "cannot become " + command.account->name;
  return "cannot run " + command.argv.front();
}

// With signals blocked, so that none runs this process's handlers in the child.
pid_t fork_quietly() {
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
  const Descriptor nothing = open_file("/dev/null", O_RDWR);
  Pipe verdict;

  const pid_t child = fork_quietly();
  if (child < 0) throw_errno(describe(Stage::program, command));
  if (child == 0) {
    const Failure failure{turn_into(command, argv.data(), env.data(), nothing.get()), errno};
    write_all(verdict.writer.get(), {reinterpret_cast<const char*>(&failure), sizeof failure});
    ::_exit(127);
  }

  verdict.writer = {};
  const std::string told = read_up_to(verdict.reader.get(), sizeof(Failure));
  if (told.size() < sizeof(Failure)) return child;
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  Failure failure{};
  std::memcpy(&failure, told.data(), sizeof failure);
  errno = failure.cause;
  throw_errno(describe(failure.stage, command));
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::filesystem::path sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace tutti
