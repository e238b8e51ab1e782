#include "agent/daemon/state_lease.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fcntl.h>
#include <algorithm>
#include <csignal>
#include <thread>

#include "core/model/text.hpp"
#include "core/net/log.hpp"
#include "core/net/loop.hpp"
#include "core/process/files.hpp"
#include "core/process/process_table.hpp"
#include "core/store/store.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;

// Any other name is HOST,BOOT,PID,RENEWALS.
constexpr const char* free_lease = "free";

std::string this_boot() { return fmt::format("{},{},", host_name(), boot_id()); }

bool died_on_this_host(const std::string& name) {
  const std::vector<std::string_view> fields = split(name, ',');
  const auto pid = name.starts_with(this_boot()) ? parse_digits(fields.at(2)) : std::nullopt;
  return pid && ::kill(static_cast<pid_t>(*pid), 0) != 0 && errno == ESRCH;
}

std::string holder_of(const std::string& name) {
  const std::vector<std::string_view> fields = split(name, ',');
  return fields.size() < 3 ? "another agent"
                           : fmt::format("the agent with pid {} on {}", fields[2], fields[0]);
}

// A folder can be renamed only onto an empty one, so this does nothing if there is a lease already.
void create_lease(const fs::path& folder) {
  const fs::path draft = fmt::format("{}.{:016x}", folder.string(), net::fresh_seed());
  fs::create_directory(draft);
  create_file(draft / free_lease, "", 0600);
  std::error_code exists;
  fs::rename(draft, folder, exists);
  fs::remove_all(draft);
}

void replace_with_copy(const fs::path& file) {
  if (!fs::exists(file)) return;
  const fs::path copy = file.string() + ".copy";
  fs::copy_file(file, copy, fs::copy_options::overwrite_existing);
  if (::fsync(open_file(copy, O_RDWR).get()) != 0) throw_errno("cannot write " + copy.string());
  rename_durably(copy, file);
}

}  // namespace

StateLease::StateLease(const fs::path& state, const std::vector<fs::path>& guarded, LeaseTiming timing)
    : folder_(state / "lease"), timing_(timing) {
  if (read_name().empty()) create_lease(folder_);
  const std::string name = read_name();
  const bool may_be_alive = name != free_lease && !died_on_this_host(name);
  if (may_be_alive) await_expiry(name);
  if (name.empty() || !rename_from(name))
    throw StoreInUse(
        fmt::format("{}: it is in use by {}; stop that one first", state.string(), holder_of(name)));
  if (!may_be_alive) return;
  log_warning(fmt::format("taking over from {}, which is silent", holder_of(name)));
  std::ranges::for_each(guarded, replace_with_copy);
}

StateLease::~StateLease() {
  std::error_code taken;
  fs::rename(folder_ / name_, folder_ / free_lease, taken);
}

// A clock that was set back must not put the renewal off.
Instant StateLease::renew_if_due(Instant now) {
  if ((now < renewed_at_ || now >= renewed_at_ + timing_.renewal) && !rename_from(name_))
    throw StoreError(
        fmt::format("{}: {} has taken over", folder_.parent_path().string(), holder_of(read_name())));
  return renewed_at_ + timing_.renewal;
}

std::string StateLease::read_name() const {
  std::error_code absent;
  const fs::directory_iterator first(folder_, absent);
  return first == fs::directory_iterator{} ? "" : first->path().filename().string();
}

// Returns early if the holder renews the lease.
void StateLease::await_expiry(const std::string& name) const {
  const auto until = std::chrono::steady_clock::now() + timing_.expiry;
  while (read_name() == name && std::chrono::steady_clock::now() < until)
    std::this_thread::sleep_for(timing_.renewal / 10);
}

// NFS may report an error for a rename that it has carried out, so the new name is what counts.
bool StateLease::rename_from(const std::string& name) {
  const Instant now = net::wall_clock();
  const std::string next = fmt::format("{}{},{}", this_boot(), ::getpid(), ++renewals_);
  std::error_code error;
  fs::rename(folder_ / name, folder_ / next, error);
  if (error && !fs::exists(folder_ / next)) {
    if (error == std::errc::no_such_file_or_directory) return false;
    throw std::system_error(error, "cannot renew the lease in " + folder_.string());
  }
  name_ = next;
  renewed_at_ = now;
  return true;
}

}  // namespace tutti::agent
