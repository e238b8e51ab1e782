#include "client/cli/job_output.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "client/cli/log_printer.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/part_names.hpp"
#include "core/model/text.hpp"
#include "core/requests/job_selection.hpp"
#include "core/requests/part_log_reader.hpp"

namespace tutti::cli {
namespace {

constexpr Millis min_poll_interval{10};
constexpr Millis max_poll_interval{400};

// The name of a split part, such as "train", chooses all of its shares, such as "train.0" and "train.1".
std::vector<PartView> chosen_parts(const JobView& job, const std::string& wanted) {
  std::vector<PartView> chosen;
  std::vector<std::string_view> names;
  for (const auto& part : job.parts) {
    names.push_back(part.name);
    if (wanted.empty() || is_share_of(part.name, wanted)) chosen.push_back(part);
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
    print_notice(
        fmt::format("job {}{} ended as {}{}{}{}", job.id, job.array ? " (" + member_text(job) + ")" : "",
                    to_word(job.state), job.reason.empty() ? "" : ": ", job.reason,
                    job.resubmitted_as ? fmt::format("; its rerun is job {}", *job.resubmitted_as) : ""));
    status = ExitStatus::refused;
  }
  return status;
}

bool print_logs(client::BrokerClient& broker, JobId job, const LogOptions& options) {
  std::map<std::string, PartLogReader> logs;
  LogPrinter printer(stdout, {.labels = options.part.empty() || !options.label.empty(),
                              .terminal = isatty(STDOUT_FILENO) != 0});
  const auto failed = [](const auto& entry) { return entry.second.failed(); };

  for (auto pause = min_poll_interval;; pause = std::min(pause * 2, max_poll_interval)) {
    const auto seen = broker.show(job);
    options.on_poll(seen);

    const bool is_to_come = options.attempt > seen.attempt;
    if (is_to_come && options.label.empty() && (!options.follow || is_final(seen.state)))
      throw CommandError(ExitStatus::refused, fmt::format("job {} has no attempt {}; its latest is {}", job,
                                                          *options.attempt, seen.attempt));
    const bool last_poll =
        !options.follow || is_final(seen.state) || seen.attempt > options.attempt.value_or(seen.attempt);
    if (!is_to_come && (last_poll || seen.state == JobState::running)) {
      for (const auto& part : chosen_parts(seen, options.part)) {
        const auto [entry, is_new] = logs.try_emplace(part.name, job, part.name, options.attempt);
        PartLogReader& log = entry->second;
        const std::string label = options.label.empty() ? part.name : options.label + ' ' + part.name;
        std::string* captured = options.capture ? &(*options.capture)[part.name] : nullptr;
        const auto sink = [&](std::string_view bytes) {
          captured ? void(*captured += bytes) : printer.print(label, bytes);
        };
        if (is_new && options.tail) log.pass_on_tail(broker, *options.tail, seen.attempt, sink);
        if (log.catch_up(broker, part.cluster, sink)) pause = min_poll_interval;
        if (log.denied() && options.follow && !options.survive_refusal) return false;
        if (last_poll || log.finished()) printer.finish(label);
      }
    }
    printer.show_progress(std::chrono::steady_clock::now());
    std::fflush(stdout);
    if (last_poll) return std::ranges::none_of(logs, failed);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace tutti::cli
