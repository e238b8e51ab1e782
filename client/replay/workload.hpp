// Merges the logs of several clusters into the jobs of one federation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "client/replay/log.hpp"

namespace tutti::replay {

struct LoggedCluster {
  std::string name;
  WorkloadLog log;
};

struct WorkloadPart {
  std::size_t cluster = 0;
  std::int64_t nodes = 0;
};

struct WorkloadJob {
  LoggedJob logged;
  std::vector<WorkloadPart> parts;  // the first is on the cluster whose log has the job

  [[nodiscard]] std::size_t home() const { return parts.front().cluster; }
  [[nodiscard]] bool is_cross_cluster() const { return parts.size() > 1; }
};

// Returns the jobs in order of submission. With probability `cross`, a job moves half of its nodes,
// or as many as fit, to another cluster that is drawn at random. A job of one node gains a second
// node there instead.
std::vector<WorkloadJob> make_workload(std::span<const LoggedCluster> clusters, double cross,
                                       std::uint64_t seed);

}  // namespace tutti::replay
