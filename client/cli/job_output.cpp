#include "client/cli/job_output.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "client/cli/terminal.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

constexpr Millis min_poll_interval{10};
constexpr Millis max_poll_interval{400};
constexpr std::size_t max_log_line = 1 << 16;  // a longer line is printed before its end has come

// Escapes every control character except tabs, carriage returns and line feeds.
std::string safe_for_terminal(std::string_view text) {
  std::string shown;
  for (auto kept = text.find_first_of("\t\r\n"); kept != std::string_view::npos;
       kept = text.find_first_of("\t\r\n")) {
    shown += printable(text.substr(0, kept)) + text[kept];
    text.remove_prefix(kept + 1);
  }
  return shown + printable(text);
}

class PartLogReader {
 public:
  PartLogReader(JobId job, const std::string& part, const LogOptions& options)
      : next_{job, part},
        label_(options.part.empty() ? part + ": " : ""),
        capture_(options.capture ? &(*options.capture)[part] : nullptr) {}

  // A requeued part may run on another cluster, whose log of the part starts at offset 0 again.
  void move_to(const std::string& cluster) {
    if (!cluster.empty() && std::exchange(cluster_, cluster) != cluster) next_.offset = 0;
  }

  // Prints the output that has appeared since the last call, and returns whether there was any.
  bool catch_up(client::BrokerClient& broker) {
    const auto began = next_.offset;
    while (!finished_) {
      const auto reply = broker.exchange(next_);
      const auto* refusal = std::get_if<client::Refusal>(&reply);
      if (refusal && !refusal_) print_notice(fmt::format("part {}: {}", next_.part, refusal->text));
      refusal_ = refusal ? std::optional{refusal->kind} : std::nullopt;
      if (refusal) break;
      const auto& log = std::get<client::Log>(reply);
      next_.offset += static_cast<std::int64_t>(log.bytes.size());
      finished_ = log.finished;
      if (log.bytes.empty()) break;
      print(log.bytes);
    }
    if (finished_) flush();
    return next_.offset > began;
  }

  void flush() {
    if (!line_.empty()) print("\n");
  }

  [[nodiscard]] bool failed() const { return refusal_.has_value(); }
  [[nodiscard]] bool denied() const { return failed() && refusal_ != client::RefusalKind::busy; }

 private:
  void print(std::string_view bytes) {
    if (capture_) return void(*capture_ += bytes);
    if (label_.empty()) return write(bytes);
    while (!bytes.empty()) {
      const auto length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
      line_ += bytes.substr(0, length);
      bytes.remove_prefix(length);
      if (line_.size() >= max_log_line && line_.back() != '\n') line_ += '\n';
      if (line_.back() == '\n') write(label_ + std::exchange(line_, {}));
    }
  }

  static void write(std::string_view bytes) {
    static const bool to_terminal = isatty(STDOUT_FILENO) != 0;
    const auto text = to_terminal ? safe_for_terminal(bytes) : std::string(bytes);
    std::fwrite(text.data(), 1, text.size(), stdout);
  }

  client::ReadLog next_;
  std::string cluster_;
  std::string label_;
  std::string* capture_;
  std::string line_;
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
  const auto failed = [](const auto& entry) { return entry.second.failed(); };

  for (auto pause = min_poll_interval;; pause = std::min(pause * 2, max_poll_interval)) {
    const auto seen = broker.show(job);
    options.on_poll(seen);

    const bool last_poll = !options.follow || is_final(seen.state);
    if (last_poll || seen.state == JobState::running) {
      for (const auto& part : chosen_parts(seen, options.part)) {
        auto& log = logs.try_emplace(part.name, job, part.name, options).first->second;
        log.move_to(part.cluster);
        if (log.catch_up(broker)) pause = min_poll_interval;
        if (log.denied() && options.follow && !options.survive_refusal) return false;
        if (last_poll) log.flush();
      }
    }
    std::fflush(stdout);
    if (last_poll) return std::ranges::none_of(logs, failed);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace tutti::cli
