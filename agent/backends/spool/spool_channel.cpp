#include "agent/backends/spool/spool_channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/inotify.h>

#include <cstring>
#include <set>
#include <system_error>
#include <utility>

#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"
#include "core/net/log.hpp"
#include "core/process/child_process.hpp"

namespace tutti::agent {

SpoolChannel::SpoolChannel(net::EventLoop& loop, const Spool& spool, KeyMaker stream_key_of)
    : spool_(spool),
      stream_key_of_(std::move(stream_key_of)),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (inotify_) {
    inotify_watch_.emplace(loop, inotify_.get(), [this] { on_file_events(); });
  } else {
    log_warning(
        "no inotify instance is left, so parts will start and end late; raise fs.inotify.max_user_instances");
  }
}

bool SpoolChannel::has_part(const PartId& id) const {
  const PartFolder folder = spool_.folder(id);
  const std::error_code error = folder.probe();
  if (error && error != std::errc::no_such_file_or_directory)
    throw std::system_error(error, "cannot reach " + folder.path().string());
  return !error;
}

void SpoolChannel::create(const PartId& id, const std::string& part_name, LaunchSpec spec,
                          const Account& account) {
  spec.log = spool_.make_log(id.key.job, part_name, account);
  spec.log_limit = spool_.log_limit();
  if (stream_key_of_) spec.stream_key = stream_key_of_(spec.run);
  spool_.folder(id).create(spec, account);
}

void SpoolChannel::attach(const PartId& id, const Account& account, std::function<void()> on_change) {
  const int watch =
      ::inotify_add_watch(inotify_.get(), spool_.folder(id).run().c_str(), IN_MOVED_TO | IN_DELETE);
  attached_[id] = {account, watch};
  if (watch >= 0) watches_[watch] = std::move(on_change);
}

// The kernel drops the watch itself when the folder is deleted.
void SpoolChannel::detach(const PartId& id) {
  if (const auto attachment = attached_.extract(id)) watches_.erase(attachment.mapped().watch);
}

void SpoolChannel::remove(const PartId& id) {
  detach(id);
  spool_.remove(id);
}

ShepherdAddress SpoolChannel::address_of(const PartId& id) const {
  const std::filesystem::path folder = spool_.folder(id).path();
  return {.argument = folder, .directory = folder, .error_file = PartFolder("").error_file()};
}

std::optional<std::string> SpoolChannel::find_access_problem(const Account& account) const {
  if (can_enter(account, spool_.path())) return {};
  return fmt::format(
      "the account {} cannot reach the spool; the site must let it enter {} and every folder above it",
      account.name, spool_.path().string());
}

void SpoolChannel::send_control(const PartId& id, const PartControl& control) {
  spool_.folder(id).write(control, attached_.at(id).account);
}

std::optional<PartControl> SpoolChannel::last_control(const PartId& id) const {
  return spool_.folder(id).read<PartControl>();
}

bool SpoolChannel::withdraw_claim(const PartId& id) { return as_user(id)->claim(RunClaim::withdrawn); }

void SpoolChannel::release(const PartId& id) const try {
  if (const PartFolder folder = spool_.folder(id); folder.exists()) folder.release();
} catch (const std::system_error& error) {
  log_warning(error.what());
}

void SpoolChannel::ask_to_listen(const PartId& id) const {
  ignoring_errors([&] { spool_.folder(id).ask_to_listen(); });
}

std::optional<RunClaim> SpoolChannel::claim(const PartId& id) const { return as_user(id)->claimed(); }

std::optional<ReadyNote> SpoolChannel::ready_note(const PartId& id) const {
  return as_user(id)->read<ReadyNote>();
}

std::optional<StartNote> SpoolChannel::start_note(const PartId& id) const {
  return as_user(id)->read<StartNote>();
}

std::optional<Outcome> SpoolChannel::outcome(const PartId& id) const { return as_user(id)->read<Outcome>(); }

std::string SpoolChannel::error_output(const PartId& id) const {
  const UserFolderAccess folder = as_user(id);
  const Descriptor file(::open(folder->error_file().c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  return std::string(trimmed(read_up_to(file.get(), 400)));
}

bool SpoolChannel::has_local_shepherd(const PartId& id) const { return spool_.folder(id).has_listener(); }

std::string SpoolChannel::describe_vanished_part() const { return "its folder in the spool is gone"; }

std::variant<client::Refusal, client::Log> SpoolChannel::read_log(const LogRead& request) const {
  return spool_.read_log(request, account_for(request.account));
}

UserFolderAccess SpoolChannel::as_user(const PartId& id) const {
  return {spool_.folder(id), attached_.at(id).account};
}

// A part is looked at once for all of its events, since its user can cause any number of them.
void SpoolChannel::on_file_events() {
  const std::string events = read_up_to(inotify_.get(), 4096);
  std::set<int> changed;
  inotify_event event{};
  for (std::size_t at = 0; at + sizeof event <= events.size(); at += sizeof event + event.len) {
    std::memcpy(&event, events.data() + at, sizeof event);
    changed.insert(event.wd);
  }
  for (const int watch : changed) {
    const auto found = watches_.find(watch);
    if (found == watches_.end()) continue;
    // A copy, because the callback may detach its own part.
    const std::function<void()> on_change = found->second;
    on_change();
  }
}

}  // namespace tutti::agent
