// Several clusters' logs as one federation's jobs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "client/replay/swf.hpp"

namespace tutti::replay {

struct LoggedCluster {
  std::string name;
  SwfLog log;
};

struct WorkloadPart {
  std::size_t cluster = 0;
  std::int64_t nodes = 0;
};

struct WorkloadJob {
  LoggedJob logged;
  std::vector<WorkloadPart> parts;  // the first is on the cluster whose log it is from

  [[nodiscard]] std::size_t home() const { return parts.front().cluster; }
  [[nodiscard]] bool is_cross_cluster() const { return parts.size() > 1; }
};

// In order of submission. With chance `cross`, a job moves half of its nodes, or as many as fit, to another
// cluster drawn at random; a job of one node gains a second there.
std::vector<WorkloadJob> make_workload(std::span<const LoggedCluster> clusters, double cross,
                                       std::uint64_t seed);

}  // namespace tutti::replay
