#include "agent/backends/local.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "agent/backends/flock.hpp"
#include "core/process/process_table.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {
namespace {

constexpr Millis local_poll{500};
constexpr int most_shepherds = 3;  // for one part
constexpr Seconds overstay{10};    // past its end and its grace, before the agent steps in

// Kills a shepherd's session and what descends from it. The note is the user's word, so only the user's
// processes are touched. Returns whether there were any.
bool kill_session(const Presence& shepherd, const Account& account, bool leader_lives) {
  if (shepherd.boot != boot_id()) return false;
  const std::vector<ProcessEntry> table = list_processes();
  std::vector<pid_t> doomed;
  for (const ProcessEntry& entry : table) {
    if (entry.pid == shepherd.pid && !leader_lives) return false;  // the number has been given out again
    if (entry.session == shepherd.pid) doomed.push_back(entry.pid);
  }
  for (const pid_t pid : descendants_of(doomed, table)) doomed.push_back(pid);
  std::erase_if(doomed, [&](pid_t pid) { return user_of(pid) != account.uid; });
  for (const pid_t pid : doomed) ::kill(pid, SIGKILL);
  return !doomed.empty();
}

class LocalBackend final : public Backend {
 public:
  LocalBackend(const Surroundings& surroundings, const std::filesystem::path& shepherd)
      : listener_(surroundings.listener),
        shepherd_(open_file(shepherd, O_RDONLY)),
        flock_(surroundings, local_poll,
               {&adapt, [this](BackendEvent news) { listener_.on_event(std::move(news)); }}),
        patrol_(surroundings.loop, [this] { patrol(); }) {}

  void carry_out(std::span<const BackendCommand> orders) override {
    for (const BackendCommand& order : orders) {
      const BookingKey key = order.spec->key;
      if (std::holds_alternative<command::Secure>(order.what)) listener_.on_event({key, event::Secured{}});
      if (std::holds_alternative<command::Extend>(order.what)) listener_.on_event({key, event::Extended{}});
      flock_.note(order);
    }
    for (const PartId& id : flock_.flush()) inspect(flock_.pens().at(id));
  }

 private:
  struct Watch {
    int shepherds = 0;  // started so far
    Instant must_end = never;
  };

  static void adapt(LaunchSpec& plan, const PartHandle& pen) {
    if (pen.part().launch.per_node) plan.copies = pen.part().grant.size.nodes;
    plan.wait_until = pen.part().interval.end;
  }

  void patrol() {
    patrolling_ = false;
    std::erase_if(children_, [&](pid_t child) { return ::waitpid(child, nullptr, WNOHANG) != 0; });
    std::erase_if(watches_, [&](const auto& entry) { return !flock_.pens().contains(entry.first); });
    for (const auto& [id, pen] : flock_.pens()) inspect(pen);
    if (!children_.empty()) keep_patrolling();
  }

  void keep_patrolling() {
    if (!std::exchange(patrolling_, true)) patrol_.set_after(local_poll);
  }

  void inspect(const PartHandle& pen) {
    if (!pen.is_open()) return;
    keep_patrolling();
    try {
      pen.folder.is_attended() ? enforce_end(pen) : replace_shepherd(pen);
    } catch (const std::runtime_error& error) {
      flock_.give_up(pen.id, error.what());
    }
  }

  // A user can freeze their own shepherd, and here no site's scheduler stands behind it.
  void enforce_end(const PartHandle& pen) {
    const Control& control = pen.control;
    Instant& must_end = watches_[pen.id].must_end;
    const Instant now = net::wall_clock();
    if (control.stop) must_end = std::min(must_end, now + *control.stop);
    if (control.cue && now >= control.cue->end) must_end = std::min(must_end, now + control.cue->grace);
    if (now < must_end + overstay) return;
    const std::optional<Presence> shepherd = Visit(pen)->read<Presence>();
    if (shepherd) kill_session(*shepherd, *pen.account, true);
  }

  void replace_shepherd(const PartHandle& pen) {
    flock_.look(pen.id);
    if (pen.over) return;
    if (!pen.began && !Visit(pen)->claimed()) {
      if (++watches_[pen.id].shepherds <= most_shepherds) return start_shepherd(pen);
      return flock_.give_up(pen.id, "its shepherd did not stay up");
    }
    const std::optional<Presence> shepherd = Visit(pen)->read<Presence>();
    if (!shepherd || !kill_session(*shepherd, *pen.account, false))
      flock_.give_up(pen.id, "its shepherd vanished");
  }

  // It holds the bell from the fork on, so an agent that restarts never takes it for absent. It is given its
  // folder and its program, so the account need not be able to reach either.
  void start_shepherd(const PartHandle& pen) {
    const Descriptor bell = pen.folder.open_bell();
    const Descriptor complaints = [&pen] {
      const Visit visit(pen);
      return open_file(visit->complaints(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK);
    }();
    children_.push_back(spawn({.argv = {"tutti-shepherd", "."},
                               .env = login_environment(*pen.account),
                               .directory = pen.folder.path(),
                               .account = pen.account,
                               .own_session = true,
                               .input = bell.get(),
                               .errors = complaints.get(),
                               .program = shepherd_.get()}));
  }

  Listener& listener_;
  Descriptor shepherd_;
  ShepherdMonitor flock_;
  std::map<PartId, Watch> watches_;
  std::vector<pid_t> children_;
  bool patrolling_ = false;
  net::Timer patrol_;
};

}  // namespace

std::unique_ptr<Backend> make_local_backend(const Surroundings& surroundings,
                                            const std::filesystem::path& shepherd,
                                            std::shared_ptr<const ResourceGraph> graph) {
  surroundings.listener.on_site_view({.graph = std::move(graph)});
  return std::make_unique<LocalBackend>(surroundings, shepherd);
}

}  // namespace tutti::agent
