#include "agent/shepherd/log_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "agent/shepherd/disk_space.hpp"
#include "agent/shepherd/retry.hpp"

namespace tutti::agent {
namespace {

constexpr std::int64_t least_allowance = 16 << 10;
constexpr std::int64_t smallest_segment = 4 << 10;
constexpr std::int64_t most_unwritten = 1 << 20;
constexpr std::int64_t longest_unmeasured = 4 << 20;
constexpr std::size_t fewest_segments = 3;  // the head, a whole segment of the tail, and the one that grows

Descriptor open_for_appending(const std::filesystem::path& path) {
  return retrying([&] { return open_file(path, O_WRONLY | O_APPEND); });
}

}  // namespace

LogWriter::LogWriter(const LaunchSpec& spec)
    : files_(spec.log),
      limit_(spec.log_limit),
      logs_of_job_(std::max<std::int64_t>(spec.logs_of_job, 1)),
      segments_(1),
      file_(open_for_appending(files_.head())) {}

void LogWriter::begin(std::int64_t attempt) {
  // A broker that has lost its store gives job ids out again, so the log may be an earlier job's.
  if (attempt == 1) return retrying([this] { files_.clear(); });
  resume();
  // Without the mark, the output is read as that of the attempt before.
  const auto mark = [&] { files_.mark_attempt(attempt, end_); };
  if (limit_ > 0) ignoring_errors([&] { retrying(mark, write_retry_limit); });
}

void LogWriter::resume() {
  segments_ = retrying([this] { return files_.index(); }).segments;
  for (LogSegment& segment : segments_) segment.file = {};
  end_ = segments_.back().end();
  file_ = open_for_appending(files_.segment(segments_.back().offset));
}

void LogWriter::write(std::string_view bytes) try {
  unwritten_ += bytes;
  end_ += std::ssize(bytes);
  while (!unwritten_.empty()) {
    retrying([this] { write_some(); }, failing_ ? Seconds{0} : write_retry_limit);
    failing_ = false;
  }
} catch (const std::system_error&) {
  failing_ = true;
  measure_at_ = 0;
  hold_at_most(most_unwritten);
}

void LogWriter::finish() {
  finishing_ = true;
  write("");
  // There may be no room even for an empty file.
  if (!unwritten_.empty() && limit_ > 0) ignoring_errors([this] { start_segment(end_); });
  ::fsync(file_.get());
}

void LogWriter::write_some() {
  std::int64_t count = std::ssize(unwritten_);
  if (limit_ > 0) {
    if (unwritten_offset() >= measure_at_) measure_allowance();
    // A tail has no use for more than this, and passing it through small segments would be slow.
    if (segments_.size() > 1) hold_at_most(allowance_);
    if (unwritten_offset() != segments_.back().end() || room_in_segment() <= 0)
      start_segment(unwritten_offset());
    count = std::min({std::ssize(unwritten_), room_in_segment(), std::max(allowance_ / 8, smallest_segment)});
  }
  const ssize_t written = ::write(file_.get(), unwritten_.data(), static_cast<std::size_t>(count));
  if (written < 0) throw_errno("cannot write the log");
  segments_.back().size += written;
  unwritten_.erase(0, static_cast<std::size_t>(written));
  remove_old_segments();
}

// Even the least allowance would fill a small disk if there were parts enough. So the last half of the
// reserve counts as no room, except for a log's first lines and its last.
void LogWriter::measure_allowance() {
  const DiskSpace disk = disk_space_at(files_.head());
  if (disk.available < disk.reserve() / 2 && unwritten_offset() >= smallest_segment && !finishing_)
    throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
  const std::int64_t room = disk.available + total_size(segments_) - disk.reserve();
  allowance_ = std::min(limit_, std::max(room / 3 / logs_of_job_, least_allowance));
  measure_at_ = unwritten_offset() + std::min(allowance_ / 8, longest_unmeasured);
}

std::int64_t LogWriter::room_in_segment() const {
  const bool head = segments_.size() == 1;
  return (head ? allowance_ / 4 * 3 : std::max(allowance_ / 8, smallest_segment)) - segments_.back().size;
}

void LogWriter::start_segment(std::int64_t offset) {
  file_ = open_file(files_.segment(offset), O_WRONLY | O_APPEND | O_CREAT);
  if (segments_.size() > 1 && segments_.back().size == 0) {
    ::unlink(files_.segment(segments_.back().offset).c_str());
    segments_.pop_back();
  }
  segments_.push_back({.offset = offset});
}

void LogWriter::remove_old_segments() {
  while (segments_.size() > LogFiles::most_segments ||
         (segments_.size() > fewest_segments && limit_ > 0 && total_size(segments_) > allowance_)) {
    ::unlink(files_.segment(segments_[1].offset).c_str());
    segments_.erase(segments_.begin() + 1);
  }
}

void LogWriter::hold_at_most(std::int64_t bytes) {
  if (std::ssize(unwritten_) > bytes)
    unwritten_.erase(0, static_cast<std::size_t>(std::ssize(unwritten_) - bytes));
}

}  // namespace tutti::agent
