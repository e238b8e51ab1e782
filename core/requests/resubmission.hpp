// Submits jobs again, as `tutti resubmit` does.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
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
  // An entry of the submission, and a member of that.
  struct Place {
    std::size_t entry = 0;
    std::int64_t position = 0;
  };

  std::vector<JobId> stand_ins_for(JobId job, bool whole_array);

  // Where the reruns are. An array has several if a repeated command finds more of its members to run.
  std::map<JobId, std::vector<Place>> arrays_;
  std::map<JobId, std::vector<Place>> jobs_;
  std::optional<std::string> doubt_;
};

}  // namespace tutti
