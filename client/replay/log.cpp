#include "client/replay/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "core/match/cluster_spec.hpp"
#include "core/model/error.hpp"

namespace tutti::replay {
namespace {

constexpr std::size_t max_logged_jobs = 20'000'000;
constexpr std::chrono::years max_logged_run{10};

LoggedJob cut_to_estimate(LoggedJob job) {
  if (job.estimate <= Seconds{0}) job.estimate = job.run;
  job.run = std::min(job.run, job.estimate);
  return job;
}

// Empty for a job that can be replayed.
std::string_view cause_to_skip(const LoggedJob& job, std::int64_t nodes) {
  if (job.nodes <= 0) return "no_size";
  if (job.run <= Seconds{0}) return "no_run_time";
  if (job.submitted < Seconds{0}) return "no_submit_time";
  return job.nodes > nodes ? "too_large" : "";
}

}  // namespace

void check_record(const LoggedJob& record, std::size_t records) {
  if (records >= max_logged_jobs)
    throw InputError(fmt::format("a log may have {} jobs at most", max_logged_jobs));
  if (cut_to_estimate(record).run > max_logged_run) {
    throw InputError(fmt::format("the job ran for {} s, and the limit is {} years", record.run.count(),
                                 max_logged_run.count()));
  }
}

WorkloadLog log_of_records(std::vector<LoggedJob> records, std::int64_t nodes) {
  if (nodes < 1 || nodes > most_nodes) {
    throw InputError(fmt::format("a cluster has from 1 to {} nodes, not {}; give the size as FILE:NODES",
                                 most_nodes, nodes));
  }
  WorkloadLog log{.nodes = nodes, .jobs = std::move(records)};
  std::erase_if(log.jobs, [&](const LoggedJob& job) {
    const auto cause = cause_to_skip(job, nodes);
    if (!cause.empty()) ++log.skipped[std::string(cause)];
    return !cause.empty();
  });
  if (log.jobs.empty()) {
    std::string message = "the log has no job that can be replayed";
    for (const auto& [cause, count] : log.skipped) message += fmt::format("; skipped {} ({})", count, cause);
    throw InputError(message);
  }

  std::ranges::stable_sort(log.jobs, {},
                           [](const LoggedJob& job) { return std::pair(job.submitted, job.number); });
  const Seconds first = log.jobs.front().submitted;
  for (auto& job : log.jobs) {
    job = cut_to_estimate(job);
    job.submitted -= first;
  }
  return log;
}

}  // namespace tutti::replay
