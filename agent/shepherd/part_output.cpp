#include "agent/shepherd/part_output.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/shepherd/event_waiter.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// finish() stops after this many reads, since a process outside the part may have been handed a pipe.
constexpr int most_last_relays = 64;
constexpr Millis time_to_deliver_output{200};  // for the site, after a task has ended

Instant modified_at(const struct stat& status) {
  return Time{Seconds{status.st_mtim.tv_sec}} + Millis{status.st_mtim.tv_nsec / 1'000'000};
}

// Empties the file unless it has been written since then, which is taken to be the work of another part.
// Its age is measured by its file server's clock, which need not agree with this host's. The lock keeps
// parts that start together from emptying it twice, and is not waited for long, as anyone can take it.
void empty_unless_written_since(const Descriptor& file, Time since) {
  constexpr Millis file_clock_tick{10};
  for (const Instant limit = time_now() + Seconds{1};
       ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && time_now() < limit;) {
    std::this_thread::sleep_for(Millis{1});
  }
  struct stat before{};
  struct stat touched{};
  if (::fstat(file.get(), &before) != 0) throw_errno("cannot read the state of the output file");
  if (S_ISREG(before.st_mode) && before.st_size > 0) {
    if (::futimens(file.get(), nullptr) != 0 || ::fstat(file.get(), &touched) != 0)
      throw_errno("cannot write the output file");
    const Millis age = modified_at(touched) - modified_at(before);
    if (age > time_now() - since + file_clock_tick && ::ftruncate(file.get(), 0) != 0)
      throw_errno("cannot empty the output file");
  }
  ::flock(file.get(), LOCK_UN);
}

Descriptor open_copy(const std::filesystem::path& path, bool append, std::optional<Time> keep_since) {
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | (append || keep_since ? 0 : O_TRUNC);
  Descriptor file = retrying([&] { return open_file(path, flags, 0666); });
  if (!append && keep_since) empty_unless_written_since(file, *keep_since);
  return file;
}

std::int64_t attempt_of(const StartSignal& start_signal) {
  const auto found = start_signal.variables.find("TUTTI_ATTEMPT");
  return found == start_signal.variables.end() ? 1 : parse_digits(found->second).value_or(1);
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

void PartOutput::begin(const LaunchSpec& spec, const StartSignal& start_signal) {
  const std::int64_t attempt = attempt_of(start_signal);
  log_.begin(attempt);
  const auto add = [&](const std::string& name) {
    Stream stream;
    if (!name.empty()) {
      stream.copy = open_copy(std::filesystem::path(spec.workdir) / name, spec.append_output || attempt > 1,
                              start_signal.keep_output_since);
    }
    ::fcntl(stream.pipe.reader.get(), F_SETFL, O_NONBLOCK);
    streams_.push_back(std::move(stream));
  };
  add(spec.output);
  if (!spec.error_output.empty() && spec.error_output != spec.output) add(spec.error_output);
  for (const std::string& name : spec.launcher.task_output)
    followed_.push_back({retrying([&] { return open_file(name, O_RDWR | O_CREAT); })});
}

int PartOutput::standard_output() const { return streams_.front().pipe.writer.get(); }
int PartOutput::standard_error() const { return streams_.back().pipe.writer.get(); }

std::vector<int> PartOutput::sources() const {
  std::vector<int> sources;
  sources.reserve(streams_.size());
  for (const Stream& stream : streams_) sources.push_back(stream.pipe.reader.get());
  return sources;
}

// The tasks' output goes first, since a script that prints something has usually waited for them.
bool PartOutput::relay() {
  std::vector<std::pair<Stream*, std::string>> read;
  read.reserve(streams_.size());
  for (Stream& stream : streams_) read.emplace_back(&stream, read_up_to(stream.pipe.reader.get(), 1 << 20));
  bool relayed = false;
  for (FollowedFile& followed : followed_) {
    Stream& stream = &followed == &followed_.front() ? streams_.front() : streams_.back();
    for (int left = most_last_relays; left > 0; --left) {
      const std::string bytes = read_more(followed);
      if (bytes.empty()) break;
      relayed = true;
      pass_on(stream, bytes);
    }
  }
  for (const auto& [stream, bytes] : read) {
    relayed |= !bytes.empty();
    pass_on(*stream, bytes);
  }
  return relayed;
}

void PartOutput::pass_on(Stream& stream, const std::string& bytes) {
  log_.write(bytes);
  if (!stream.copy) return;
  if (const std::error_code error = append_to(stream.copy, bytes)) {
    log_line("the copy of this output stops here: " + error.message());
    stream.copy = {};
  }
}

// The room of what has been read is given back, where the file system can do that.
std::string PartOutput::read_more(FollowedFile& followed) {
  std::string bytes = read_up_to(followed.file.get(), 1 << 20);
  followed.offset += std::ssize(bytes);
  if (!bytes.empty())
    ::fallocate(followed.file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, followed.offset);
  return bytes;
}

void PartOutput::finish() {
  if (!followed_.empty()) std::this_thread::sleep_for(time_to_deliver_output);
  for (int left = most_last_relays; left > 0 && relay();) --left;
  for (const Stream& stream : streams_) {
    if (stream.copy && ::fsync(stream.copy.get()) != 0 && errno != EINVAL)
      log_line("the copy of this output may be cut short: " + std::generic_category().message(errno));
  }
  log_.finish();
}

void PartOutput::log_line(const std::string& text) { log_.write("tutti: " + text + "\n"); }

}  // namespace tutti::agent
