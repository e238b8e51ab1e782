// The files that hold a part's log on one cluster. An offset counts every byte that the part has printed
// there.
//
//   NAME                         the head: the output from offset 0. Most logs have nothing else
//   NAME.d/OFFSET                a segment of the tail: the output from that offset
//   NAME.d/attempt-N-at-OFFSET   an empty file that says where a later attempt's output begins
//
// Only the last file grows. Whatever lies between two files was left out, so removing a segment or truncating
// the head needs no other bookkeeping. The user owns all of these, and may have put anything in their place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/process/files.hpp"

namespace tutti::agent {

struct LogSegment {
  std::int64_t offset = 0;
  std::int64_t size = 0;
  Descriptor file;  // open for reading

  [[nodiscard]] std::int64_t end() const { return offset + size; }
  // Returns at most `count` bytes from the log's offset `from`. Throws std::system_error.
  [[nodiscard]] std::string read(std::int64_t from, std::int64_t count) const;
};

struct LogIndex {
  std::vector<LogSegment> segments;               // in order, without overlap; the first is the head
  std::map<std::int64_t, std::int64_t> attempts;  // the offset at which each attempt but the first begins

  [[nodiscard]] std::int64_t end() const { return segments.back().end(); }
};

// The bytes that these segments hold.
std::int64_t total_size(const std::vector<LogSegment>& segments);

// A call that fails throws std::system_error.
class LogFiles {
 public:
  static constexpr std::size_t most_segments = 8;

  explicit LogFiles(std::filesystem::path head) : head_(std::move(head)) {}

  [[nodiscard]] const std::filesystem::path& head() const { return head_; }
  [[nodiscard]] std::filesystem::path folder() const { return head_.string() + ".d"; }
  [[nodiscard]] std::filesystem::path segment(std::int64_t offset) const;

  // A log that does not exist is an empty head.
  [[nodiscard]] LogIndex index() const;

  void mark_attempt(std::int64_t attempt, std::int64_t offset) const;
  void clear() const;

 private:
  std::filesystem::path head_;
};

}  // namespace tutti::agent
