#include "core/requests/part_log_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/requests/argument_values.hpp"

namespace tutti {
namespace {

// Where the last lines begin. Returns nothing unless the text has more than those.
std::optional<std::size_t> start_of_last_lines(std::string_view text, std::int64_t lines) {
  if (lines == 0) return text.size();
  std::size_t end = text.size() - (text.ends_with('\n') ? 1 : 0);
  for (; lines > 0 && end != std::string_view::npos; --lines) end = text.substr(0, end).rfind('\n');
  return end == std::string_view::npos ? std::nullopt : std::optional{end + 1};
}

}  // namespace

void PartLogReader::pass_on_tail(client::Requester& broker, std::int64_t lines, int latest_attempt,
                                 const Sink& sink) {
  const int last = only_attempt_.value_or(latest_attempt);
  std::string text;
  for (int attempt = last; attempt >= only_attempt_.value_or(1); --attempt) {
    PartLogReader earlier(next_.job, next_.part, attempt);
    text.insert(0, earlier.read_end_of(broker, attempt, lines));
    if (attempt == last) {
      std::tie(next_, cluster_, refusal_) = std::tie(earlier.next_, earlier.cluster_, earlier.refusal_);
      next_.attempt = attempt;
    }
    if (start_of_last_lines(text, lines)) break;
  }
  sink(std::string_view(text).substr(start_of_last_lines(text, lines).value_or(0)));
}

// Reads more and more of the attempt's end, until that has enough lines or is all of it.
std::string PartLogReader::read_end_of(client::Requester& broker, int attempt, std::int64_t lines) {
  next_.offset = past_any_end;
  const std::optional<client::Log> beyond = read(broker);
  next_.offset = 0;
  if (!beyond) return "";
  cluster_ = beyond->cluster;
  for (std::int64_t bytes = 1 << 16;; bytes *= 8) {
    const std::int64_t from = next_.offset = std::max<std::int64_t>(beyond->end.value_or(0) - bytes, 0);
    next_.attempt = attempt;
    finished_ = false;
    std::string text;
    catch_up(broker, cluster_, [&](std::string_view more) { text += more; });
    if (from == 0 || failed() || start_of_last_lines(text, lines)) return text;
  }
}

bool PartLogReader::catch_up(client::Requester& broker, const std::string& latest_cluster, const Sink& sink) {
  bool any = false;
  while (!finished_) {
    const std::optional<client::Log> log = read(broker);
    if (!log) break;
    if (!move_to(log->cluster.empty() ? latest_cluster : log->cluster)) continue;
    sink(log->bytes);
    advance_past(broker, *log);
    any |= !log->bytes.empty();
    if (std::ssize(log->bytes) < client::largest_log_read && !log->next_attempt) break;
  }
  return any;
}

std::optional<client::Log> PartLogReader::read(client::Requester& broker) {
  auto reply = broker.exchange(next_);
  const auto* refusal = std::get_if<client::Refusal>(&reply);
  if (refusal && !refusal_) broker.notify(fmt::format("part {}: {}", next_.part, refusal->text));
  refusal_ = refusal ? std::optional{*refusal} : std::nullopt;
  if (refusal) return {};
  return std::get<client::Log>(std::move(reply));
}

// Each cluster's log has offsets of its own. Returns whether the last request had the right one.
bool PartLogReader::move_to(const std::string& cluster) {
  if (cluster.empty()) return true;
  const std::int64_t asked = offsets_[std::exchange(cluster_, cluster)] = next_.offset;
  next_.offset = offsets_[cluster_];
  return next_.offset == asked;
}

void PartLogReader::advance_past(client::Requester& broker, const client::Log& log) {
  if (log.problem) {
    broker.notify(fmt::format("part {}: the output of attempt {} cannot be read: {}", next_.part,
                              *next_.attempt, *log.problem));
  }
  next_.offset = log.next_offset.value_or(next_.offset + std::ssize(log.bytes));
  if (log.next_attempt) next_.attempt = log.next_attempt;
  finished_ = log.finished || (log.next_attempt && only_attempt_);
}

int parse_attempt(std::string_view text) {
  const std::int64_t attempt = parse_count(text);
  if (attempt < 1 || attempt > std::numeric_limits<int>::max())
    throw InputError("attempts are counted from 1");
  return static_cast<int>(attempt);
}

}  // namespace tutti
