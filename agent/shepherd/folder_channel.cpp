#include "agent/shepherd/folder_channel.hpp"

#include <unistd.h>

#include "agent/shepherd/event_waiter.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/process/process_table.hpp"

namespace tutti::agent {
namespace {

LaunchSpec read_launch_spec(const PartFolder& folder) {
  std::optional<LaunchSpec> spec = retrying([&] { return folder.read<LaunchSpec>(); });
  if (!spec) throw std::runtime_error("there is no plan here that this account can read");
  if (spec->uid != ::getuid()) throw std::runtime_error("this part belongs to another account");
  return std::move(*spec);
}

}  // namespace

FolderChannel::FolderChannel()
    : spec_(read_launch_spec(folder_)),
      log_(spec_),
      wake_pipe_(retrying([this] { return folder_.open_wake_pipe(); })) {}

std::filesystem::path FolderChannel::own_folder() const {
  return PartFolder(std::filesystem::current_path()).run();
}

// Over NFS, a folder that another host has removed gives ESTALE for ever, and one that still exists may give
// it for a moment. Only the duration tells them apart.
bool FolderChannel::is_abandoned() {
  const int error = folder_.probe().value();
  stale_since_ = error == ESTALE ? std::min(stale_since_, time_now()) : never;
  return error == ENOENT || time_now() >= stale_since_ + spec_.stale_limit;
}

// The account may be unable to reach the folder by its whole path.
bool FolderChannel::prepare() {
  if (!spec_.attachment.empty()) replace_file(folder_.run() / script_file, spec_.attachment, 0700);
  folder_.reserve_notes();
  return true;
}

void FolderChannel::set_ready(bool is_ready) {
  if (is_ready) return folder_.write(ReadyNote{::getpid(), boot_id()});
  if (!folder_.claimed()) folder_.retract_ready_note();
}

}  // namespace tutti::agent
