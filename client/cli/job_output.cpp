#include "client/cli/job_output.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "client/cli/log_printer.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

constexpr Millis min_poll_interval{10};
constexpr Millis max_poll_interval{400};

// Reads one part's output, attempt after attempt, from whichever cluster each of them ran on.
class PartLogReader {
 public:
  using Sink = std::function<void(std::string_view)>;

  PartLogReader(JobId job, const std::string& part) : next_{.job = job, .part = part, .attempt = 1} {}

  // Passes on the output that has appeared since the last call, and returns whether there was any.
  // A broker of version 0.2 reads only the log on the part's `latest_cluster`, and does not name it.
  bool catch_up(client::BrokerClient& broker, const std::string& latest_cluster, const Sink& sink) {
    bool any = false;
    while (!finished_) {
      const std::optional<client::Log> log = read(broker);
      if (!log) break;
      if (!move_to(log->cluster.empty() ? latest_cluster : log->cluster)) continue;
      sink(log->bytes);
      advance_past(*log);
      any |= !log->bytes.empty();
      if (std::ssize(log->bytes) < client::largest_log_read && !log->next_attempt) break;
    }
    return any;
  }

  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] bool failed() const { return refusal_.has_value(); }
  [[nodiscard]] bool denied() const { return failed() && refusal_ != client::RefusalKind::busy; }

 private:
  std::optional<client::Log> read(client::BrokerClient& broker) {
    auto reply = broker.exchange(next_);
    const auto* refusal = std::get_if<client::Refusal>(&reply);
    if (refusal && !refusal_) print_notice(fmt::format("part {}: {}", next_.part, refusal->text));
    refusal_ = refusal ? std::optional{refusal->kind} : std::nullopt;
    if (refusal) return {};
    return std::get<client::Log>(std::move(reply));
  }

  // Each cluster's log has offsets of its own. Returns whether the last request had the right one.
  bool move_to(const std::string& cluster) {
    if (cluster.empty()) return true;
    const std::int64_t asked = offsets_[std::exchange(cluster_, cluster)] = next_.offset;
    next_.offset = offsets_[cluster_];
    return next_.offset == asked;
  }

  void advance_past(const client::Log& log) {
    if (log.problem) {
      print_notice(fmt::format("part {}: the output of attempt {} cannot be read: {}", next_.part,
                               *next_.attempt, *log.problem));
    }
    next_.offset = log.next_offset.value_or(next_.offset + std::ssize(log.bytes));
    if (log.next_attempt) next_.attempt = log.next_attempt;
    finished_ = log.finished;
  }

  client::ReadLog next_;
  std::string cluster_;
  std::map<std::string, std::int64_t> offsets_;  // by cluster
  bool finished_ = false;
  std::optional<OpenEnum<client::RefusalKind>> refusal_;
};

// The name of a split part, such as "train", chooses all of its shares, such as "train.0" and "train.1".
std::vector<PartView> chosen_parts(const JobView& job, const std::string& wanted) {
  std::vector<PartView> chosen;
  std::vector<std::string_view> names;
  for (const auto& part : job.parts) {
    names.push_back(part.name);
    if (wanted.empty() || part.name == wanted || part.name.starts_with(wanted + ".")) chosen.push_back(part);
  }
  if (!chosen.empty() || wanted.empty()) return chosen;
  throw CommandError(ExitStatus::refused, fmt::format("job {} has no part {}; {}", job.id, excerpt(wanted),
                                                      suggestion(wanted, names)));
}

}  // namespace

ExitStatus report_outcomes(const std::vector<JobView>& jobs) {
  auto status = ExitStatus::done;
  for (const auto& job : jobs) {
    if (job.state == JobState::completed) continue;
    print_notice(fmt::format("job {} ended as {}{}{}", job.id, to_word(job.state),
                             job.reason.empty() ? "" : ": ", job.reason));
    status = ExitStatus::refused;
  }
  return status;
}

bool print_logs(client::BrokerClient& broker, JobId job, const LogOptions& options) {
  std::map<std::string, PartLogReader> logs;
  LogPrinter printer(stdout, {.labels = options.part.empty(), .terminal = isatty(STDOUT_FILENO) != 0});
  const auto failed = [](const auto& entry) { return entry.second.failed(); };

  for (auto pause = min_poll_interval;; pause = std::min(pause * 2, max_poll_interval)) {
    const auto seen = broker.show(job);
    options.on_poll(seen);

    const bool last_poll = !options.follow || is_final(seen.state);
    if (last_poll || seen.state == JobState::running) {
      for (const auto& part : chosen_parts(seen, options.part)) {
        auto& log = logs.try_emplace(part.name, job, part.name).first->second;
        std::string* captured = options.capture ? &(*options.capture)[part.name] : nullptr;
        const auto sink = [&](std::string_view bytes) {
          captured ? void(*captured += bytes) : printer.print(part.name, bytes);
        };
        if (log.catch_up(broker, part.cluster, sink)) pause = min_poll_interval;
        if (log.denied() && options.follow && !options.survive_refusal) return false;
        if (last_poll || log.finished()) printer.finish(part.name);
      }
    }
    printer.show_progress(std::chrono::steady_clock::now());
    std::fflush(stdout);
    if (last_poll) return std::ranges::none_of(logs, failed);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace tutti::cli
