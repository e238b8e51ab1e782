// Follows the nodes that Flux is cleaning up after a job, in its epilog or in housekeeping. Fluxion holds
// them meanwhile as if the job still ran.
#pragma once

#include <map>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

class Housekeeping {
 public:
  // Adds the nodes in housekeeping to the site's load, which must have that of the jobs already. Also adds a
  // sample for any cleanup that has finished. `stats` is the `housekeeping` member of the response to
  // `job-manager.stats-get`.
  void add_to(SiteState& site, const Json& config, const Json& stats, Time now);

 private:
  struct BusyNode {
    Time held_until{};  // its last job's time limit
    Time since{};       // when its cleaning up began, or when its job was last seen running
    bool cleaning = false;
  };

  std::map<std::int64_t, BusyNode> busy_;  // by rank
  Time read_at_{};
};

}  // namespace tutti::agent
