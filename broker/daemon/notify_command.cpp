#include "broker/daemon/notify_command.hpp"

#include <fmt/core.h>

#include <sys/mman.h>
#include <unistd.h>
#include <memory>

#include "core/model/text.hpp"
#include "core/process/account.hpp"
#include "core/process/child_process.hpp"
#include "core/report/json.hpp"

namespace tutti::broker {
namespace {

// A user's text reaches the command only on its standard input, never in its arguments or its environment.
std::optional<std::string> run_notify_command(Invocation command, const std::string& json,
                                              const WaitLimit& limit) try {
  constexpr std::size_t longest_message = 400;
  // A program can open /dev/stdin if that is a file, and cannot if it is a socket.
  const Descriptor input(::memfd_create("notification", MFD_CLOEXEC));
  if (!write_all(input.get(), json) || ::lseek(input.get(), 0, SEEK_SET) != 0) throw_errno("cannot write it");
  command.input = input.get();

  const ProcessResult result = ChildProcess(command).finish({}, limit);
  if (result.exit_code == 0) return std::nullopt;
  if (!result.exit_code) return command.argv.front() + " did not end within the timeout";
  const std::string_view errors = trimmed(result.errors);
  return fmt::format("{} exited with {}{}{}", command.argv.front(), *result.exit_code,
                     errors.empty() ? "" : ": ",
                     errors.substr(errors.size() - std::min(errors.size(), longest_message)));
} catch (const std::exception& error) {
  return error.what();
}

}  // namespace

void NotifyCommand::deliver(const NotifySettings& settings, const Notification& notification) {
  if (idle_.empty()) idle_.push_back(&workers_.emplace_back(loop_));
  net::Worker* worker = idle_.back();
  idle_.pop_back();

  const auto failure = std::make_shared<std::optional<std::string>>();
  worker->run(
      [failure, command = Invocation{settings.command, own_environment()},
       json = report::json_of(notification) + '\n', limit = WaitLimit{settings.timeout, stop_.get_token()}] {
        *failure = run_notify_command(command, json, limit);
      },
      [this, worker, failure, id = notification.id] {
        idle_.push_back(worker);
        on_done_(id, *failure);
      });
}

}  // namespace tutti::broker
