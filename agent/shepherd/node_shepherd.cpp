#include "agent/shepherd/node_shepherd.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "agent/shepherd/event_waiter.hpp"
#include "agent/shepherd/part_processes.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// Tells a node shepherd where the part's folder is.
constexpr const char* folder_variable = "TUTTI_FOLDER";

constexpr Seconds orphan_grace{2};
constexpr Millis orders_poll{500};

// Unlike spawn(), this leaves the command in the task's process group and with the task's descriptors, such
// as the one that MPI starts up through.
pid_t spawn_as_task(const std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int cause = ::posix_spawnp(&child, argv[0], nullptr, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  if (cause != 0) throw std::system_error(cause, std::generic_category(), "cannot run " + command.front());
  return child;
}

// Keeps the standard input for this process, and leaves /dev/null in its place for the command.
Descriptor take_standard_input() {
  Descriptor input(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  ::fcntl(input.get(), F_SETFL, O_NONBLOCK);
  ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  return input;
}

std::filesystem::path take_folder_variable() {
  const char* given = std::getenv(folder_variable);
  if (given == nullptr) throw std::runtime_error("only a part's shepherd can start this");
  std::filesystem::path folder = given;
  ::unsetenv(folder_variable);
  return folder;
}

class NodeShepherd {
 public:
  explicit NodeShepherd(const std::optional<std::filesystem::path>& folder)
      : folder_(folder ? *folder : take_folder_variable()), reads_orders_(folder.has_value()) {}

  int run(const std::vector<std::string>& command) {
    if (reads_orders_) enter_environment();
    processes_.add(spawn_as_task(command));
    std::optional<int> status;
    for (Instant again = processes_.advance(); !processes_.is_over(); again = processes_.advance()) {
      if (!status && processes_.exit_code()) {
        status = report(*processes_.exit_code());
        processes_.stop();
        continue;
      }
      events_.wait(reads_orders_ ? std::min(again, time_now() + orders_poll) : again, {input_.get()});
      if (input_) read_lines();
      if (reads_orders_) read_orders();
      if (events_.terminated()) processes_.stop();
    }
    return status ? *status : report(processes_.exit_code().value_or(0));
  }

 private:
  // Reports a failure to the shepherd, and returns the status to exit with. If the batch system ended the
  // command, the exit code is left for the batch system to report.
  [[nodiscard]] int report(int exit_code) const {
    if (exit_code == 0 || events_.terminated()) return exit_code;
    try {
      retrying([&] { folder_.note_failure(exit_code); });
      return 0;
    } catch (const std::system_error&) {
      return exit_code;
    }
  }

  void enter_environment() {
    input_ = {};
    const std::optional<NodeOrders> orders = retrying([this] { return folder_.read<NodeOrders>(); });
    if (!orders) throw std::runtime_error("only a part's shepherd can start this");
    for (const auto& [name, value] : orders->env) ::setenv(name.c_str(), value.c_str(), 1);
    std::filesystem::current_path(orders->workdir);
  }

  void read_orders() {
    if (!folder_.exists()) return on_shepherd_gone();
    ignoring_errors([this] {
      const std::string lines = folder_.read<NodeOrders>().value_or(NodeOrders{}).lines;
      if (lines.size() > orders_read_) take(lines.substr(std::exchange(orders_read_, lines.size())));
    });
  }

  void read_lines() {
    std::array<char, 256> block;
    const ssize_t count = ::read(input_.get(), block.data(), block.size());
    if (count == 0) return on_shepherd_gone();
    if (count > 0) take({block.data(), static_cast<std::size_t>(count)});
  }

  void take(std::string_view bytes) {
    unread_ += bytes;
    for (std::size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
      handle_line(std::string_view(unread_).substr(0, end));
      unread_.erase(0, end + 1);
    }
  }

  void handle_line(std::string_view line) {
    const std::string_view verb = line.substr(0, line.find(' '));
    const std::string_view rest = trimmed(line.substr(verb.size()));
    if (verb == "grace") processes_.set_grace(Seconds{parse_digits(rest).value_or(0)});
    if (const auto target = from_word<WarningSignal::Target>(verb))
      processes_.warn(std::string(rest), *target);
    if (verb == "stop") processes_.stop();
  }

  // With the shepherd gone, nothing would enforce the part's end, so the command is stopped now.
  void on_shepherd_gone() {
    input_ = {};
    processes_.set_grace(orphan_grace);
    processes_.stop();
  }

  PartFolder folder_;
  bool reads_orders_;
  std::size_t orders_read_ = 0;
  Descriptor input_ = take_standard_input();
  std::string unread_;
  EventWaiter events_;
  PartProcesses processes_;
};

}  // namespace

NodeChannel::NodeChannel(const SiteLauncher& site, Invocation& launcher) {
  if (site.task_variables.empty()) {
    ::fcntl(pipe_.writer.get(), F_SETFL, O_NONBLOCK);
    launcher.input = pipe_.reader.get();
    launcher.env[folder_variable] = std::filesystem::current_path();
    return;
  }
  orders_ = {launcher.env, launcher.directory};
  for (const std::string& name : site.task_variables) orders_->env.erase(name);
  retrying([this] { PartFolder(".").write(*orders_); });
}

void NodeChannel::set_grace(Seconds grace) {
  if (std::exchange(grace_, grace) != grace) send(fmt::format("grace {}", grace.count()));
}

void NodeChannel::warn(const std::string& signal, WarningSignal::Target target) {
  send(fmt::format("{} {}", to_word(target), signal));
}

// A node that misses a stop is killed when the grace is over.
void NodeChannel::send(const std::string& line) {
  if (!orders_) return void(write_all(pipe_.writer.get(), line + '\n'));
  orders_->lines += line + '\n';
  ignoring_errors([this] { retrying([this] { PartFolder(".").write(*orders_); }, write_retry_limit); });
}

int run_node_shepherd(const std::vector<std::string>& command,
                      const std::optional<std::filesystem::path>& folder) {
  return NodeShepherd(folder).run(command);
}

}  // namespace tutti::agent
