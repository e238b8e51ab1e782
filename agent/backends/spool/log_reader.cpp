#include "agent/backends/spool/log_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace tutti::agent {
namespace {

std::string left_out_notice(std::int64_t bytes) {
  return fmt::format(
      "\ntutti: {} bytes of output are left out here, because of the site's log-limit or the room in its "
      "spool\n",
      bytes);
}

std::int64_t room_in(const client::Log& reply) {
  return std::max<std::int64_t>(client::largest_log_read - std::ssize(reply.bytes), 0);
}

}  // namespace

client::Log read_attempt(const LogIndex& log, int attempt, std::int64_t offset) {
  const auto later = log.attempts.upper_bound(attempt);
  const std::int64_t end = later == log.attempts.end() ? log.end() : later->second;
  std::int64_t at = std::max(offset, later == log.attempts.begin() ? 0 : std::prev(later)->second);
  client::Log reply{.end = end};
  for (const LogSegment& segment : log.segments) {
    if (at >= end || room_in(reply) == 0) break;
    if (const std::int64_t resumes = std::min(segment.offset, end); at < resumes) {
      reply.bytes += left_out_notice(resumes - at);
      at = resumes;
    }
    if (at == end) break;
    const std::string bytes = segment.read(at, std::min(end - at, room_in(reply)));
    reply.bytes += bytes;
    at += std::ssize(bytes);
  }
  reply.next_offset = at;
  return reply;
}

client::Log read_whole_log(const LogIndex& log, std::int64_t offset) {
  client::Log reply;
  std::int64_t to_skip = std::max<std::int64_t>(offset, 0);
  const auto skip_within = [&to_skip](std::int64_t size) {
    const std::int64_t skipped = std::min(to_skip, size);
    to_skip -= skipped;
    return skipped;
  };
  std::int64_t previous_end = 0;
  for (const LogSegment& segment : log.segments) {
    if (room_in(reply) == 0) break;
    if (segment.offset > previous_end) {
      const std::string notice = left_out_notice(segment.offset - previous_end);
      reply.bytes += notice.substr(static_cast<std::size_t>(skip_within(std::ssize(notice))));
    }
    reply.bytes += segment.read(segment.offset + skip_within(segment.size), room_in(reply));
    previous_end = segment.end();
  }
  return reply;
}

}  // namespace tutti::agent
