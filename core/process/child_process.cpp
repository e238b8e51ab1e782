#include "core/process/child_process.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

namespace tutti {
namespace {

constexpr int stop_check_ms = 100;
constexpr std::size_t max_error_text = 16384;

bool in_time(std::chrono::steady_clock::time_point deadline, const std::stop_token& stop) {
  return std::chrono::steady_clock::now() < deadline && !stop.stop_requested();
}

}  // namespace

ChildProcess::ChildProcess(Invocation command) : errors_(::memfd_create("errors", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot make a socket");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  if (command.input < 0) command.input = theirs.get();
  command.output = theirs.get();
  command.errors = errors_.get();
  pid_ = spawn(command);
}

ChildProcess::~ChildProcess() {
  if (pid_ == 0) return;
  ::kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

bool ChildProcess::exchange(std::string_view input, Until until, Deadline deadline,
                            const std::stop_token& stop) {
  std::array<char, 65536> block;
  while (in_time(deadline, stop) && output_.size() < max_child_output) {
    if (input.empty() && until == Until::end) ::shutdown(socket_.get(), SHUT_WR);
    pollfd ready{socket_.get(), static_cast<short>(input.empty() ? POLLIN : POLLIN | POLLOUT), 0};
    ::poll(&ready, 1, stop_check_ms);
    if ((ready.revents & POLLOUT) != 0) {
      const ssize_t sent = ::send(socket_.get(), input.data(), input.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent > 0) input.remove_prefix(static_cast<std::size_t>(sent));
    }
    const ssize_t count = ::recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0) return until == Until::end;
    output_.append(block.data(), static_cast<std::size_t>(count));
    if (until == Until::line && output_.back() == '\n') return true;
  }
  return false;
}

std::optional<std::string> ChildProcess::ask(const std::string& line, const WaitLimit& limit) {
  const Deadline deadline = std::chrono::steady_clock::now() + limit.timeout;
  if (!exchange(line + '\n', Until::line, deadline, limit.stop)) return {};
  output_.pop_back();
  return std::exchange(output_, {});
}

ProcessResult ChildProcess::finish(std::string_view input, const WaitLimit& limit) {
  const Deadline deadline = std::chrono::steady_clock::now() + limit.timeout;
  ProcessResult result;
  const bool output_ended = exchange(input, Until::end, deadline, limit.stop);
  while (output_ended && pid_ != 0 && in_time(deadline, limit.stop)) {
    if (int status = 0; ::waitpid(pid_, &status, WNOHANG) == pid_) {
      result.exit_code = exit_code_of(status);
      pid_ = 0;
    } else {
      std::this_thread::sleep_for(Millis{1});
    }
  }
  result.output = std::move(output_);
  // Keep the end of a long error output, where programs state the cause.
  const off_t written = ::lseek(errors_.get(), 0, SEEK_END);
  ::lseek(errors_.get(), std::max<off_t>(written - static_cast<off_t>(max_error_text), 0), SEEK_SET);
  result.errors = read_up_to(errors_.get(), max_error_text);
  return result;
}

// This starts a process, because a thread under ActingAs would lack the account's supplementary groups.
bool can_enter(const Account& account, const std::filesystem::path& directory) {
  const Invocation test{.argv = {"/bin/sh", "-c", R"(test -x "$0")", directory}, .account = account};
  try {
    return ChildProcess(test).finish({}, {Seconds{10}}).exit_code != 1;
  } catch (const std::system_error&) {
    return true;
  }
}

}  // namespace tutti
