#include "agent/backends/local/local.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <utility>
#include <vector>

#include "agent/backends/local/visible_gpus.hpp"
#include "agent/backends/shepherd_monitor.hpp"
#include "agent/backends/spool/user_folder_access.hpp"
#include "core/process/process_table.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {
namespace {

constexpr Millis local_poll{500};
constexpr int most_shepherds = 3;  // started for one part before it is given up

// Kills a shepherd's session and all that descends from it. The user can forge the ready note, so only the
// user's own processes are killed. Returns whether there were any.
bool kill_session(const ReadyNote& shepherd, const Account& account, bool leader_lives) {
  if (shepherd.boot != boot_id()) return false;
  const std::vector<ProcessEntry> table = list_processes();
  std::vector<pid_t> targets;
  for (const ProcessEntry& entry : table) {
    if (entry.pid == shepherd.pid && !leader_lives) return false;  // the pid has been reused
    if (entry.session == shepherd.pid) targets.push_back(entry.pid);
  }
  for (const pid_t pid : descendants_of(targets, table)) targets.push_back(pid);
  std::erase_if(targets, [&](pid_t pid) { return user_of(pid) != account.uid; });
  for (const pid_t pid : targets) ::kill(pid, SIGKILL);
  return !targets.empty();
}

class LocalBackend final : public Backend {
 public:
  LocalBackend(const BackendContext& context, const std::filesystem::path& shepherd,
               std::shared_ptr<const ResourceGraph> graph)
      : graph_(std::move(graph)),
        listener_(context.listener),
        channel_(context.channel),
        shepherd_(open_file(shepherd, O_RDONLY)),
        monitor_(context.loop, context.channel, local_poll,
                 {[this](LaunchSpec& spec, const PartHandle& handle) { customize_launch(spec, handle); },
                  [this](BackendEvent event) { listener_.on_event(std::move(event)); },
                  [this](const PartHandle& handle) { supervise(handle); }}),
        reap_timer_(context.loop, [this] { reap_shepherds(); }) {}

  void apply(std::span<const BackendCommand> commands) override {
    for (const BackendCommand& command : commands) {
      const BookingKey key = command.spec->key;
      if (std::holds_alternative<command::Secure>(command.what)) listener_.on_event({key, event::Secured{}});
      if (const auto* extend = std::get_if<command::Extend>(&command.what))
        listener_.on_event({key, event::Extended{monitor_.prepare_extension(key, *extend)}});
      monitor_.accept(command);
    }
    monitor_.flush();
  }

 private:
  struct Supervision {
    int shepherds = 0;  // started so far
    pid_t latest = 0;
  };

  void customize_launch(LaunchSpec& spec, const PartHandle& handle) const {
    if (handle.part().launch.per_node) spec.copies = handle.part().grant.size.nodes;
    spec.wait_until = handle.part().interval.end;
    show_gpus(*graph_, handle.part().grant, spec);
  }

  void reap_shepherds() {
    std::erase_if(children_, [&](pid_t child) { return ::waitpid(child, nullptr, WNOHANG) != 0; });
    std::erase_if(supervised_, [&](const auto& entry) { return !monitor_.parts().contains(entry.first); });
    if (!children_.empty()) reap_timer_.set_after(local_poll);
  }

  void supervise(const PartHandle& handle) {
    if (!handle.is_active()) return;
    try {
      if (!channel_.has_local_shepherd(handle.id)) return replace_shepherd(handle);
      if (handle.overdue) kill_part(handle, true);
    } catch (const std::runtime_error& error) {
      monitor_.give_up(handle.id, error.what());
    }
  }

  // Only a shepherd that an earlier run of the agent started has to be known by its note.
  bool kill_part(const PartHandle& handle, bool leader_lives) {
    const auto started = supervised_.find(handle.id);
    if (started != supervised_.end() && started->second.latest != 0) {
      const pid_t pid = started->second.latest;
      return kill_session({pid, boot_id()}, *handle.account, std::ranges::count(children_, pid) > 0);
    }
    const std::optional<ReadyNote> shepherd = channel_.ready_note(handle.id);
    return shepherd && kill_session(*shepherd, *handle.account, leader_lives);
  }

  // Called when no shepherd is listening. Starts one if the part has not been claimed. Otherwise kills what
  // the last shepherd left behind, and gives the part up once nothing is left.
  void replace_shepherd(const PartHandle& handle) {
    monitor_.check(handle.id);
    if (handle.over) return;
    if (!handle.began && !channel_.claim(handle.id)) {
      if (++supervised_[handle.id].shepherds <= most_shepherds) return start_shepherd(handle);
      return monitor_.give_up(handle.id, "its shepherd did not stay up");
    }
    if (!kill_part(handle, false)) monitor_.give_up(handle.id, "its shepherd vanished");
  }

  // The shepherd holds the wake pipe open from the fork on, so an agent that restarts never takes it for
  // absent. It starts inside its folder and is executed from an open file, so the account need not be able to
  // reach either by its path.
  void start_shepherd(const PartHandle& handle) {
    const PartFolder folder(channel_.address_of(handle.id).directory);
    const Descriptor wake_pipe = folder.open_wake_pipe();
    const Descriptor error_file = [&] {
      const UserFolderAccess as_user(folder, *handle.account);
      return open_file(as_user->error_file(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK);
    }();
    children_.push_back(spawn({.argv = {"tutti-shepherd", "."},
                               .env = login_environment(*handle.account),
                               .directory = folder.path(),
                               .account = handle.account,
                               .own_session = true,
                               .input = wake_pipe.get(),
                               .errors = error_file.get(),
                               .program = shepherd_.get()}));
    supervised_[handle.id].latest = children_.back();
    if (children_.size() == 1) reap_timer_.set_after(local_poll);
  }

  std::shared_ptr<const ResourceGraph> graph_;
  BackendListener& listener_;
  const ShepherdChannel& channel_;
  Descriptor shepherd_;
  ShepherdMonitor monitor_;
  std::map<PartId, Supervision> supervised_;
  std::vector<pid_t> children_;
  net::Timer reap_timer_;
};

}  // namespace

std::unique_ptr<Backend> make_local_backend(const BackendContext& context,
                                            const std::filesystem::path& shepherd,
                                            std::shared_ptr<const ResourceGraph> graph) {
  context.listener.on_site_view({.graph = graph});
  return std::make_unique<LocalBackend>(context, shepherd, std::move(graph));
}

}  // namespace tutti::agent
