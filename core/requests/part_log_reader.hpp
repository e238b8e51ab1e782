// Reads one part's output, attempt after attempt, from whichever cluster each of them ran on.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/requests/requester.hpp"

namespace tutti {

// A log that is read from this offset gives only its end.
inline constexpr std::int64_t past_any_end = std::int64_t{1} << 60;

class PartLogReader {
 public:
  using Sink = std::function<void(std::string_view)>;

  // With `only_attempt`, no other attempt is read.
  PartLogReader(JobId job, const std::string& part, std::optional<int> only_attempt)
      : next_{.job = job, .part = part, .attempt = only_attempt.value_or(1)}, only_attempt_(only_attempt) {}

  // Passes on the last lines of the output so far, without reading all of it. catch_up() then goes on from
  // there.
  void pass_on_tail(client::Requester& broker, std::int64_t lines, int latest_attempt, const Sink& sink);

  // Passes on the output that has appeared since the last call, and returns whether there was any.
  // A broker of version 0.2 reads only the log on the part's `latest_cluster`, and does not name it.
  bool catch_up(client::Requester& broker, const std::string& latest_cluster, const Sink& sink);

  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] bool failed() const { return refusal_.has_value(); }
  [[nodiscard]] bool denied() const { return failed() && refusal_->kind != client::RefusalKind::busy; }
  [[nodiscard]] const std::optional<client::Refusal>& refusal() const { return refusal_; }

 private:
  std::optional<client::Log> read(client::Requester& broker);
  std::string read_end_of(client::Requester& broker, int attempt, std::int64_t lines);
  bool move_to(const std::string& cluster);
  void advance_past(client::Requester& broker, const client::Log& log);

  client::ReadLog next_;
  std::optional<int> only_attempt_;
  std::string cluster_;
  std::map<std::string, std::int64_t> offsets_;  // by cluster
  bool finished_ = false;
  std::optional<client::Refusal> refusal_;
};

// Throws InputError.
int parse_attempt(std::string_view text);

}  // namespace tutti
