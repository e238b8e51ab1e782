#include "agent/streams/stager.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>
#include <csignal>

#include "agent/backends/launch_spec.hpp"
#include "agent/backends/stream/stream_channel.hpp"
#include "agent/ledger/booking.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/net/log.hpp"
#include "core/process/spawn.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;
using Step = peer::TransferStep;

constexpr int most_helpers_an_account = 8;
constexpr int most_crashes = 3;
constexpr std::size_t longest_report = 32 << 10;

Descriptor file_holding(const std::string& bytes) {
  Descriptor file(::memfd_create("task", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), bytes) || ::lseek(file.get(), 0, SEEK_SET) != 0)
    throw_errno("cannot hand the task over");
  return file;
}

// The helper runs as the user, who can make it say anything.
std::optional<peer::TransferProgress> read_progress(const std::string& line) try {
  constexpr std::int64_t beyond_any_link = std::int64_t{1} << 40;
  constexpr std::int64_t slowest_believed = 1 << 20;
  auto progress = decode<peer::TransferProgress>(boost::algorithm::unhex(line));
  if (progress.rate != 0) progress.rate = std::clamp(progress.rate, slowest_believed, beyond_any_link);
  return progress;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

// Only a folder in one that root alone can write to is made by root, so no user can have put a link in its
// way.
void prepare_scratch(const std::string& pattern, const Account& account) {
  const std::size_t placeholder = pattern.find("{account}");
  const fs::path shared = fs::path(pattern.substr(0, placeholder)).parent_path();
  std::string own = pattern.substr(0, pattern.find('/', placeholder));
  own.replace(placeholder, std::string_view("{account}").size(), account.name);
  if (::geteuid() != 0 || account.uid == 0) return;
  ignoring_errors([&] {
    std::vector<fs::path> missing;
    for (fs::path folder = shared; !fs::exists(folder); folder = folder.parent_path())
      missing.insert(missing.begin(), folder);
    for (const fs::path& folder : missing) make_folder(folder, 0711);
    struct stat status{};
    if (::stat(shared.c_str(), &status) == 0 && status.st_uid == 0 &&
        (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && !fs::exists(own))
      make_folder(own, 0700, &account);
  });
}

Stager::Stager(net::EventLoop& loop, StagerSettings settings, const StreamRelay& relay,
               std::function<void(peer::TransferStatus)> report)
    : loop_(loop),
      settings_(std::move(settings)),
      relay_(relay),
      report_(std::move(report)),
      shepherd_(open_file(settings_.shepherd, O_RDONLY)),
      expiry_(loop, [this] { remove_expired(); }) {
  load_records();
  expiry_.set_soon();
}

void Stager::load_records() {
  fs::create_directories(settings_.records);
  for (const auto& entry : fs::directory_iterator(settings_.records)) {
    try {
      const auto record = decode<FolderRecord>(read_up_to(open_file(entry, O_RDONLY).get(), longest_report));
      if (record.version == FolderRecord{}.version && entry.path().filename() == record.part.label())
        folders_[record.part.label()].record = record;
    } catch (const std::runtime_error& error) {
      log_warning(fmt::format("{}: {}", entry.path().string(), error.what()));
    }
  }
}

// A record that a power cut loses only leaves a folder behind, so it is not worth the loop's time to sync.
void Stager::save(const FolderRecord& record) const {
  const fs::path path = settings_.records / record.part.label();
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), encode(record))) log_warning("cannot write " + path.string());
}

void Stager::apply(TransferCommand command) {
  peer::Transfer& transfer = command.transfer;
  const std::string label = transfer.part.label();
  if (transfer.step == Step::clean_up && !folders_.contains(label)) return;
  Folder& folder = folders_[label];
  FolderRecord& record = folder.record;
  if (transfer.step != Step::clean_up) {
    save(record = {.part = transfer.part,
                   .account = command.account,
                   .scratch = scratch_of(settings_.ledger, command.account)});
  } else if (record.expires == never) {
    record.expires =
        after(this_second(net::wall_clock()), transfer.keeps_folder ? settings_.retention : Seconds{0});
    save(record);
    expiry_.set_soon();
  }

  if (folder.helper && folder.helper->step != transfer.step) {
    folder.helper->is_replaced = true;
    ::kill(-folder.helper->pid, SIGKILL);
  }
  if (transfer.step == Step::clean_up) return folder.wanted.reset();
  folder.wanted = std::move(transfer);
  folder.crashes = 0;
  folder.is_removed = false;
  if (!folder.helper) waiting_.push_back(label);
  start_helpers();
}

void Stager::report_folders() const {
  for (const auto& [label, folder] : folders_) {
    if (folder.record.expires == never) report_({folder.record.part, Step::clean_up});
  }
}

void Stager::remove_expired() {
  Instant next = never;
  for (auto& [label, folder] : folders_) {
    if (folder.record.expires > net::wall_clock()) {
      next = std::min<Instant>(next, folder.record.expires);
    } else if (!folder.wanted && !folder.is_removed) {
      folder.wanted = {.part = folder.record.part, .step = Step::clean_up};
      waiting_.push_back(label);
    }
  }
  expiry_.set(next);
  start_helpers();
}

void Stager::start_helpers() {
  for (const std::string& label : std::exchange(waiting_, {})) {
    const auto found = folders_.find(label);
    if (found == folders_.end() || !found->second.wanted || found->second.helper) continue;
    Folder& folder = found->second;
    if (helpers_[folder.record.account] >= most_helpers_an_account) {
      waiting_.push_back(label);
      continue;
    }
    try {
      start_helper(folder);
    } catch (const std::runtime_error& error) {
      take_progress(folder, {.done = true, .failure = error.what()});
      if (folder.is_removed) forget(folder);
    }
  }
}

void Stager::start_helper(Folder& folder) {
  const std::optional<Account> account = settings_.nodes_share_files
                                             ? find_account(folder.record.account)
                                             : own_account_named(folder.record.account);
  if (!account) throw std::runtime_error("there is no account " + folder.record.account);
  TransferTask task{*folder.wanted,        folder.record.scratch, settings_.retention,
                    settings_.url_command, relay_.local_url(),    relay_.key_of(folder.record.part)};
  // Such a workdir is on the nodes, and nothing on this host may be reached by its name.
  if (!settings_.nodes_share_files) task.transfer.workdir.clear();
  if (!task.transfer.workdir.empty()) task.transfer.workdir = workdir_of(task.transfer.workdir, *account);
  if (task.transfer.step == Step::stage_in) prepare_scratch(settings_.ledger.scratch, *account);

  Pipe output;
  const pid_t pid = spawn({.argv = {"tutti-shepherd", "--transfer"},
                           .env = login_environment(*account),
                           .account = account,
                           .input = file_holding(encode(task)).get(),
                           .output = output.writer.get(),
                           .program = shepherd_.get()});
  ::fcntl(output.reader.get(), F_SETFL, O_NONBLOCK);
  folder.helper = std::make_unique<Helper>();
  Helper& helper = *folder.helper;
  helper.pid = pid;
  helper.step = task.transfer.step;
  helper.output = std::move(output.reader);
  helper.watch.emplace(loop_, helper.output.get(),
                       [this, label = folder.record.part.label()] { read_helper(label); });
  ++helpers_[folder.record.account];
}

void Stager::read_helper(const std::string& label) {
  Folder& folder = folders_.at(label);
  Helper& helper = *folder.helper;
  std::array<char, 4096> block;
  const ssize_t count = ::read(helper.output.get(), block.data(), block.size());
  if (count < 0) return;
  helper.unread.append(block.data(), count);
  // Only the latest of several reports matters.
  if (const std::size_t end = helper.unread.rfind('\n'); end != std::string::npos) {
    const std::string lines = std::exchange(helper.unread, helper.unread.substr(end + 1)).substr(0, end);
    const auto progress = read_progress(lines.substr(lines.rfind('\n') + 1));
    if (progress && !helper.is_replaced) take_progress(folder, *progress);
  }
  if (count > 0 && helper.unread.size() < longest_report) return;
  end_helper(folder);
  if (!folder.wanted && folder.is_removed) forget(folder);
  start_helpers();
}

void Stager::end_helper(Folder& folder) {
  ::kill(-folder.helper->pid, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(folder.helper->pid, nullptr, 0));
  const bool has_crashed = !folder.helper->is_replaced && folder.wanted;
  folder.helper.reset();
  --helpers_[folder.record.account];
  if (has_crashed && ++folder.crashes >= most_crashes)
    take_progress(folder,
                  {.done = true, .failure = "the process that carries them was killed, again and again"});
  if (folder.wanted) waiting_.push_back(folder.record.part.label());
}

void Stager::take_progress(Folder& folder, peer::TransferProgress progress) {
  if (!folder.wanted) return;
  const peer::TransferStatus status{folder.record.part, folder.wanted->step, folder.wanted->attempt,
                                    std::move(progress)};
  if (status.progress.done) {
    folder.wanted.reset();
    if (folder.helper) folder.helper->is_replaced = true;
  }
  folder.is_removed = status.step == Step::clean_up && status.progress.done;
  if (status.step != Step::clean_up) return report_(status);
  if (const auto& failure = status.progress.failure)
    write_log({LogLine::Level::warning, status.part.job, "", "its folder was not removed: " + *failure});
}

void Stager::forget(const Folder& folder) {
  const std::string label = folder.record.part.label();
  std::error_code left;
  fs::remove(settings_.records / label, left);
  folders_.erase(label);
}

}  // namespace tutti::agent
