#include "agent/shepherd/part_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/shepherd/retry.hpp"

namespace tutti::agent {
namespace {

// finish() stops after this many reads, since a process outside the part may have been handed a pipe.
constexpr int most_last_relays = 64;
constexpr Seconds write_retry_limit{2};  // the command waits meanwhile, and so do its signals

Descriptor open_with_retries(const std::filesystem::path& path, int flags) {
  return retrying([&] { return open_file(path, flags, 0666); });
}

std::error_code append_to(const Descriptor& file, std::string_view bytes) try {
  const auto write_rest = [&] {
    while (!bytes.empty()) {
      const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
      if (written < 0) throw_errno("cannot write");
      bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  };
  retrying(write_rest, write_retry_limit);
  return {};
} catch (const std::system_error& error) {
  return error.code();
}

}  // namespace

PartOutput::PartOutput(const LaunchSpec& spec) : log_(open_with_retries(spec.log, O_WRONLY | O_APPEND)) {}

void PartOutput::begin(const LaunchSpec& spec, bool first_run) {
  // A broker that has lost its store gives job ids out again, so the log may be an earlier job's.
  retrying([&] {
    if (first_run && ::ftruncate(log_.get(), 0) != 0) throw_errno("cannot empty the log");
  });
  const bool append = spec.append_output || !first_run;
  const auto add = [&](const std::string& name) {
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | (append ? 0 : O_TRUNC);
    Copy copy{.file = name.empty() ? Descriptor()
                                   : open_with_retries(std::filesystem::path(spec.workdir) / name, flags)};
    ::fcntl(copy.pipe.reader.get(), F_SETFL, O_NONBLOCK);
    copies_.push_back(std::move(copy));
  };
  if (spec.output.empty() && spec.error_output.empty()) return;
  add(spec.output);
  if (!spec.error_output.empty() && spec.error_output != spec.output) add(spec.error_output);
}

int PartOutput::standard_output() const {
  return (copies_.empty() ? log_ : copies_.front().pipe.writer).get();
}
int PartOutput::standard_error() const { return (copies_.empty() ? log_ : copies_.back().pipe.writer).get(); }

std::vector<int> PartOutput::sources() const {
  std::vector<int> sources;
  sources.reserve(copies_.size());
  for (const Copy& copy : copies_) sources.push_back(copy.pipe.reader.get());
  return sources;
}

bool PartOutput::relay() {
  bool relayed = false;
  for (Copy& copy : copies_) {
    const std::string bytes = read_up_to(copy.pipe.reader.get(), 1 << 20);
    if (bytes.empty()) continue;
    relayed = true;
    // A log that stays unwritable, as on a full disk, must not slow the command down.
    log_failed_ = log_failed_ ? !write_all(log_.get(), bytes) : static_cast<bool>(append_to(log_, bytes));
    if (!copy.file) continue;
    if (const std::error_code error = append_to(copy.file, bytes)) {
      log_line("the copy of this output stops here: " + error.message());
      copy.file = {};
    }
  }
  return relayed;
}

void PartOutput::finish() {
  for (int left = most_last_relays; left > 0 && relay();) --left;
  for (const Copy& copy : copies_) {
    if (copy.file && ::fsync(copy.file.get()) != 0 && errno != EINVAL)
      log_line("the copy of this output may be cut short: " + std::generic_category().message(errno));
  }
  ::fsync(log_.get());
}

void PartOutput::log_line(const std::string& text) { write_all(log_.get(), "tutti: " + text + "\n"); }

}  // namespace tutti::agent
