#include "agent/shepherd/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/shepherd/retry.hpp"

namespace tutti::agent {
namespace {

constexpr int most_last_relays = 64;  // a process outside the part may have been handed a pipe
constexpr Seconds write_patience{2};  // the command waits meanwhile, and so do its signals

Descriptor open_patiently(const std::filesystem::path& path, int flags) {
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
  retrying(write_rest, write_patience);
  return {};
} catch (const std::system_error& error) {
  return error.code();
}

}  // namespace

Output::Output(const LaunchSpec& plan) : log_(open_patiently(plan.log, O_WRONLY | O_APPEND)) {}

void Output::begin(const LaunchSpec& plan, bool first_run) {
  // A broker that has lost its store gives job ids out again.
  retrying([&] {
    if (first_run && ::ftruncate(log_.get(), 0) != 0) throw_errno("cannot empty the log");
  });
  const bool append = plan.append_output || !first_run;
  const auto add = [&](const std::string& name) {
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | (append ? 0 : O_TRUNC);
    Copy copy{.file = name.empty() ? Descriptor()
                                   : open_patiently(std::filesystem::path(plan.workdir) / name, flags)};
    ::fcntl(copy.pipe.reader.get(), F_SETFL, O_NONBLOCK);
    copies_.push_back(std::move(copy));
  };
  if (plan.output.empty() && plan.error_output.empty()) return;
  add(plan.output);
  if (!plan.error_output.empty() && plan.error_output != plan.output) add(plan.error_output);
}

int Output::standard_output() const { return (copies_.empty() ? log_ : copies_.front().pipe.writer).get(); }
int Output::standard_error() const { return (copies_.empty() ? log_ : copies_.back().pipe.writer).get(); }

std::vector<int> Output::sources() const {
  std::vector<int> sources;
  sources.reserve(copies_.size());
  for (const Copy& copy : copies_) sources.push_back(copy.pipe.reader.get());
  return sources;
}

bool Output::relay() {
  bool relayed = false;
  for (Copy& copy : copies_) {
    const std::string bytes = read_up_to(copy.pipe.reader.get(), 1 << 20);
    if (bytes.empty()) continue;
    relayed = true;
    // A log that stays unwritable, as on a full disk, must not slow the command down.
    log_failed_ = log_failed_ ? !write_all(log_.get(), bytes) : static_cast<bool>(append_to(log_, bytes));
    if (!copy.file) continue;
    if (const std::error_code error = append_to(copy.file, bytes)) {
      remark("the copy of this output stops here: " + error.message());
      copy.file = {};
    }
  }
  return relayed;
}

void Output::finish() {
  for (int left = most_last_relays; left > 0 && relay();) --left;
  for (const Copy& copy : copies_) {
    if (copy.file && ::fsync(copy.file.get()) != 0 && errno != EINVAL)
      remark("the copy of this output may be cut short: " + std::generic_category().message(errno));
  }
  ::fsync(log_.get());
}

void Output::remark(const std::string& text) { write_all(log_.get(), "tutti: " + text + "\n"); }

}  // namespace tutti::agent
