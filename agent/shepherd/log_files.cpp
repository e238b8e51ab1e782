#include "agent/shepherd/log_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <set>

#include "agent/shepherd/part_folder.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr std::size_t most_log_entries = 2048;
constexpr std::int64_t largest_offset = std::int64_t{1} << 56;

std::optional<std::int64_t> parse_offset(std::string_view text) {
  const std::optional<std::int64_t> offset = parse_digits(text);
  return offset <= largest_offset ? offset : std::nullopt;
}

std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::directory_iterator entries(folder, error);
  if (error && error != std::errc::no_such_file_or_directory)
    throw std::system_error(error, "cannot read the log");
  std::vector<std::string> names;
  for (const auto& entry : entries) {
    names.push_back(entry.path().filename());
    if (names.size() == most_log_entries) break;
  }
  return names;
}

// Over NFS, only opening a file makes sure that its size is up to date. O_NONBLOCK keeps a named pipe or a
// lease from holding the caller.
std::optional<LogSegment> open_segment(const std::filesystem::path& path, std::int64_t offset) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return {};
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw_errno("cannot read the log");
  if (!S_ISREG(status.st_mode)) return {};
  return LogSegment{offset, std::min<std::int64_t>(status.st_size, largest_offset), std::move(file)};
}

}  // namespace

std::string LogSegment::read(std::int64_t from, std::int64_t count) const {
  if (from >= end()) return "";
  if (::lseek(file.get(), from - offset, SEEK_SET) < 0) throw_errno("cannot read the log");
  return read_or_throw(file.get(), static_cast<std::size_t>(std::min(count, end() - from)), "the log");
}

std::int64_t total_size(const std::vector<LogSegment>& segments) {
  std::int64_t total = 0;
  for (const LogSegment& segment : segments) total += segment.size;
  return total;
}

std::filesystem::path LogFiles::segment(std::int64_t offset) const {
  return offset == 0 ? head_ : folder() / std::to_string(offset);
}

// The folder is listed first, so every file but the last has its final size when it is opened.
LogIndex LogFiles::index() const {
  LogIndex index;
  std::set<std::int64_t> offsets;
  for (const std::string& name : names_in(folder())) {
    const std::vector<std::string_view> pieces = split(name, '-');
    const std::optional<std::int64_t> offset = parse_offset(pieces.back());
    if (pieces.size() == 1 && offset > 0) offsets.insert(*offset);
    if (const auto attempt = pieces.size() == 4 ? parse_digits(pieces[1]) : std::nullopt; attempt && offset)
      index.attempts.emplace(*attempt, *offset);
  }
  while (offsets.size() > 2 * most_segments) offsets.erase(offsets.begin());

  index.segments.push_back(open_segment(head_, 0).value_or(LogSegment{}));
  for (const std::int64_t offset : offsets) {
    std::optional<LogSegment> next = open_segment(segment(offset), offset);
    if (!next) continue;
    LogSegment& previous = index.segments.back();
    previous.size = std::min(previous.size, offset - previous.offset);
    index.segments.push_back(*std::move(next));
  }
  return index;
}

void LogFiles::mark_attempt(std::int64_t attempt, std::int64_t offset) const {
  open_file(folder() / fmt::format("attempt-{}-at-{}", attempt, offset), O_WRONLY | O_CREAT);
}

void LogFiles::clear() const {
  std::filesystem::resize_file(head_, 0);
  for (const std::string& name : names_in(folder())) std::filesystem::remove_all(folder() / name);
}

}  // namespace tutti::agent
