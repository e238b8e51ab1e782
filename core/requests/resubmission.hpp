// Submits jobs again, as `tutti resubmit` does.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/requests/submission.hpp"

namespace tutti {

// One job, or the chosen members of one array, which become one new array.
struct Rerun {
  std::string name;  // for messages
  std::optional<JobId> array;
  std::vector<JobId> ids;
  std::vector<std::int64_t> indexes;
  JobSpec job;
};

// Chooses the jobs, reads their descriptions and applies the overrides.
std::vector<Rerun> prepare_reruns(client::Requester& broker, const Arguments& arguments);
// What a dry run shows.
std::vector<JobSpec> descriptions_of(std::vector<Rerun> reruns);

// Jobs that are resubmitted together depend on each other's reruns. Each is sent once those have their ids.
class Resubmission {
 public:
  Resubmission(client::Requester& broker, const std::string& key) : submission(broker, key) {}

  // Returns why the outcome is unknown, if it is.
  std::optional<std::string> send(std::vector<Rerun>& reruns);

  Submission submission;

 private:
  void point_at_rerun(JobId& job, bool whole_array);

  std::map<JobId, std::size_t> arrays_;  // each one's entry in the submission
  // The same, and each one's place in that entry.
  std::map<JobId, std::pair<std::size_t, std::int64_t>> jobs_;
  std::optional<std::string> doubt_;
};

}  // namespace tutti
