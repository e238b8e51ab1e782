// Follows the nodes that Flux is cleaning up after a job, in its epilog or in housekeeping. Fluxion holds
// them meanwhile as if the job still ran.
#pragma once

#include <map>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

class Housekeeping {
 public:
  // `stats` is the `housekeeping` of `job-manager.stats-get`. The survey has its jobs' load already, and
  // gains that of housekeeping, with how long any that has finished took.
  void add_to(Survey& survey, const Json& config, const Json& stats, Time now);

 private:
  struct Node {
    Time held_until{};  // its last job's time limit
    Time since{};       // when its cleaning up began, or when its job was last seen running
    bool cleaning = false;
  };

  std::map<std::int64_t, Node> busy_;  // by rank
  Time surveyed_at_{};
};

}  // namespace tutti::agent
