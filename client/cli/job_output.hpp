// Watching jobs until they end.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/session/broker_client.hpp"
#include "core/command/command.hpp"

namespace tutti::cli {

// Tells the user of each that did not complete.
ExitStatus report_outcomes(const std::vector<JobView>& jobs);

struct LogOptions {
  std::string part;  // empty for every part, labelled
  bool follow = false;
  bool survive_refusal = false;  // keep watching the job even if its output is refused
  std::map<std::string, std::string>* capture = nullptr;                // by part, instead of printing
  std::function<void(const JobView&)> on_poll = [](const JobView&) {};  // each time that it sees the job
};

// Copies a job's output to standard output. False if some could not be read.
bool print_logs(client::BrokerClient& broker, JobId job, const LogOptions& options);

}  // namespace tutti::cli
