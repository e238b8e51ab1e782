// Prints a job's output and how the job ended, for `tutti logs`, `run`, `wait` and `submit --wait`.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/session/broker_client.hpp"
#include "core/command/command.hpp"

namespace tutti::cli {

// Prints a notice for each job that did not complete, and returns `done` only if all of them completed.
ExitStatus report_outcomes(const std::vector<JobView>& jobs);

struct LogOptions {
  std::string part;  // empty for all parts, with the part's name before each line
  bool follow = false;
  std::optional<int> attempt;  // by default, all of them
  std::optional<std::int64_t>
      tail;                      // leave out all but this many of the lines that each part has printed so far
  std::string label;             // to put before each line as well
  bool survive_refusal = false;  // keep following the job even if reading its output is refused
  // If this is set, the output is collected here by part instead of being printed.
  std::map<std::string, std::string>* capture = nullptr;
  // Called with the job each time that it is polled.
  std::function<void(const JobView&)> on_poll = [](const JobView&) {};
};

// Copies a job's output to standard output. Returns false if some of the output could not be read.
bool print_logs(client::BrokerClient& broker, JobId job, const LogOptions& options);

}  // namespace tutti::cli
