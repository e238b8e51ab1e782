#include "agent/shepherd/node.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "agent/shepherd/events.hpp"
#include "agent/shepherd/payload.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds orphan_grace{2};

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

// The command gets an empty input in its place.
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
  int run(const std::vector<std::string>& command) {
    payload_.add(spawn_as_task(command));
    std::optional<int> status;
    for (Instant again = payload_.advance(); !payload_.is_over(); again = payload_.advance()) {
      if (!status && payload_.exit_code()) {
        status = report(*payload_.exit_code());
        payload_.stop();
        continue;
      }
      events_.wait(again, {input_.get()});
      if (input_) read_lines();
      if (events_.terminated()) payload_.stop();
    }
    return status ? *status : report(payload_.exit_code().value_or(0));
  }

 private:
  // What the site has ended is the site's to report.
  [[nodiscard]] int report(int exit_code) const {
    if (exit_code == 0 || events_.terminated()) return exit_code;
    try {
      retrying([&] { folder_.note_failure(exit_code); });
      return 0;
    } catch (const std::system_error&) {
      return exit_code;
    }
  }

  void read_lines() {
    std::array<char, 256> block;
    const ssize_t count = ::read(input_.get(), block.data(), block.size());
    if (count == 0) return lose_shepherd();
    if (count > 0) unread_.append(block.data(), static_cast<std::size_t>(count));
    for (std::size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
      obey(std::string_view(unread_).substr(0, end));
      unread_.erase(0, end + 1);
    }
  }

  void obey(std::string_view line) {
    const std::string_view verb = line.substr(0, line.find(' '));
    const std::string_view rest = trimmed(line.substr(verb.size()));
    if (verb == "grace") payload_.set_grace(Seconds{parse_digits(rest).value_or(0)});
    if (verb == "warn") payload_.warn(std::string(rest));
    if (verb == "stop") payload_.stop();
  }

  // Nobody is left to enforce the part's end.
  void lose_shepherd() {
    input_ = {};
    payload_.set_grace(orphan_grace);
    payload_.stop();
  }

  PartFolder folder_{take_folder_variable()};
  Descriptor input_ = take_standard_input();
  std::string unread_;
  Events events_;
  Payload payload_;
};

}  // namespace

NodeChannel::NodeChannel() { ::fcntl(pipe_.writer.get(), F_SETFL, O_NONBLOCK); }

void NodeChannel::set_grace(Seconds grace) {
  if (std::exchange(grace_, grace) != grace)
    write_all(pipe_.writer.get(), fmt::format("grace {}\n", grace.count()));
}

void NodeChannel::warn(const std::string& signal) const {
  write_all(pipe_.writer.get(), "warn " + signal + "\n");
}
void NodeChannel::stop() const { write_all(pipe_.writer.get(), "stop\n"); }

int run_node_shepherd(const std::vector<std::string>& command) { return NodeShepherd().run(command); }

}  // namespace tutti::agent
