#include "agent/backends/spool/spool_cleaner.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "agent/shepherd/disk_space.hpp"
#include "agent/shepherd/log_files.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/net/log.hpp"

namespace tutti::agent {
namespace fs = std::filesystem;
namespace {

constexpr Seconds cleaner_poll{1};
constexpr Seconds longest_between_sweeps{600};
constexpr int deepest_removal = 32;  // each level holds a descriptor
constexpr std::int64_t cut_log_size = 64 << 10;

Account owner_of(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) throw_errno("cannot read " + path.string());
  return {.uid = status.st_uid, .gid = status.st_gid};
}

void empty_folder(const fs::path& folder, int levels, const std::stop_token& stop) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (stop.stop_requested()) return;
    if (levels > 0 && fs::is_directory(entry.symlink_status())) empty_folder(entry, levels - 1, stop);
    fs::remove(entry);
  }
}

// A user's folder is emptied with that user's rights only, since the user can change it meanwhile.
void remove_as_owner(const fs::path& path, const std::stop_token& stop) {
  if (fs::is_directory(fs::symlink_status(path))) {
    const Descriptor folder = open_file(path, O_PATH);
    const ActingAs user(owner_of(path));
    empty_folder(folder.path(), deepest_removal, stop);
  }
  fs::remove(path);
}

void remove_from_trash(const fs::path& path, const std::stop_token& stop) {
  if (fs::is_directory(fs::symlink_status(path)) && owner_of(path).uid == ::geteuid()) {
    for (const auto& entry : fs::directory_iterator(path)) remove_as_owner(entry, stop);
  }
  remove_as_owner(path, stop);
}

std::vector<fs::path> logs_in(const fs::path& folder) {
  std::vector<fs::path> heads;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".log") heads.push_back(entry);
  }
  return heads;
}

std::string job_of_log(const fs::path& head) {
  const std::string name = head.filename();
  return name.substr(0, name.find('.'));
}

void with_owners_rights(const fs::path& head, const std::function<void(const LogFiles&)>& action) {
  ignoring_errors([&] {
    const Descriptor folder = open_file(head.parent_path(), O_PATH);
    const ActingAs user(owner_of(head));
    action(LogFiles(folder.path() / head.filename()));
  });
}

// The kept part of a segment is copied first, so that the log never seems to end earlier than it does.
void cut_tail(const LogFiles& log, const LogIndex& index, std::int64_t from) {
  for (const LogSegment& segment : index.segments) {
    if (segment.offset >= from) break;
    if (from <= segment.end() && !fs::exists(log.segment(from))) {
      const fs::path draft = log.folder() / "draft";
      fs::remove(draft);
      create_file(draft, segment.read(from, cut_log_size), 0600);
      fs::rename(draft, log.segment(from));
    }
    if (segment.offset > 0) fs::remove(log.segment(segment.offset));
  }
}

// The tail of a log that is in use is its shepherd's, and so is the head until there is a tail.
// Returns whether anything was cut.
bool cut_log(const LogFiles& log, std::int64_t size, bool in_use) {
  const LogIndex index = log.index();
  const std::int64_t head_size = std::min(size / 4 * 3, index.segments.front().size);
  if (total_size(index.segments) <= size) return false;
  if (in_use && (size == 0 || index.segments.size() == 1 || head_size == index.segments.front().size))
    return false;
  if (!in_use) cut_tail(log, index, index.end() - size / 4);
  if (::ftruncate(open_file(log.head(), O_WRONLY | O_NONBLOCK).get(), head_size) != 0)
    throw_errno("cannot shorten the log");
  return true;
}

struct SizedLog {
  fs::path head;
  std::int64_t size = 0;
};

std::vector<SizedLog> largest_logs_first(const fs::path& folder) {
  std::vector<SizedLog> logs;
  for (const fs::path& head : logs_in(folder)) {
    with_owners_rights(
        head, [&](const LogFiles& log) { logs.push_back({head, total_size(log.index().segments)}); });
  }
  std::ranges::sort(logs, std::greater{}, &SizedLog::size);
  return logs;
}

}  // namespace

// Looking at every log is costly, so it is done seldom, unless the spool is filling.
void SpoolCleaner::run(Seconds log_retention, const std::stop_token& stop) {
  stop_ = stop;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  std::chrono::steady_clock::time_point next_sweep;
  for (std::int64_t was_available = 0; !stop.stop_requested();) {
    ignoring_errors([&] {
      empty_trash();
      const std::int64_t available = disk_space_at(spool_.path()).available;
      was_available = std::max(was_available, available);
      const auto now = std::chrono::steady_clock::now();
      if (now < next_sweep && available >= was_available / 8 * 7) return;
      next_sweep = now + std::min(log_retention, longest_between_sweeps);
      was_available = available;
      undeletable_.clear();
      expire_logs(log_retention);
      make_room();
    });
    pause.wait_for(lock, stop, cleaner_poll, [] { return false; });
  }
}

void SpoolCleaner::empty_trash() {
  for (const auto& entry : fs::directory_iterator(spool_.trash())) {
    if (!undeletable_.insert(entry).second) continue;
    ignoring_errors([&] {
      remove_from_trash(entry, stop_);
      undeletable_.erase(entry);
    });
  }
}

void SpoolCleaner::expire_logs(Seconds retention) const {
  const std::set<std::string> active = jobs_with_parts();
  for (const fs::path& head : logs_in(spool_.logs())) {
    if (active.contains(job_of_log(head)) || stop_.stop_requested()) continue;
    ignoring_errors([&] {
      if (std::chrono::floor<Seconds>(fs::file_time_type::clock::now() - fs::last_write_time(head)) <
          retention)
        return;
      spool_.discard(LogFiles(head).folder());
      fs::remove(head);
    });
  }
}

// A spool may share its file system with much else. Logs that are a small part of that are not cut for it.
void SpoolCleaner::make_room() const {
  for (const std::int64_t size : {cut_log_size, std::int64_t{0}}) {
    DiskSpace disk = disk_space_at(spool_.path());
    if (disk.available >= (size > 0 ? disk.capacity / 2 : disk.reserve())) return;
    const std::vector<SizedLog> logs = largest_logs_first(spool_.logs());
    std::int64_t total = 0;
    for (const SizedLog& log : logs) total += std::min(log.size, disk.capacity);
    for (const SizedLog& log : logs) {
      const bool crowded = disk.available < (size > 0 ? total : disk.reserve());
      if (!crowded || total <= disk.capacity / 10 || log.size <= size || stop_.stop_requested()) break;
      const bool in_use = jobs_with_parts().contains(job_of_log(log.head));
      with_owners_rights(log.head, [&](const LogFiles& files) {
        if (cut_log(files, size, in_use))
          log_warning(fmt::format("the spool is short of room, so {} was cut down", log.head.string()));
      });
      total -= std::min(log.size, disk.capacity) - size;
      disk = disk_space_at(spool_.path());
    }
  }
}

std::set<std::string> SpoolCleaner::jobs_with_parts() const {
  std::set<std::string> jobs;
  for (const PartId& id : spool_.folders()) jobs.insert(std::to_string(format_as(id.key.job)));
  return jobs;
}

}  // namespace tutti::agent
