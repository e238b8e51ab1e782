// Merges the logs of several clusters into the jobs of one federation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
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

// Cross-cluster jobs that are in no log. Each has `nodes` on each of two clusters, and runs to its time
// limit.
struct AddedJobs {
  std::int64_t nodes = 0;
  Seconds duration{0};
  Seconds every{0};  // one arrives at a random moment of each such period, for as long as every log lasts
};

// How long jobs keep arriving in every one of the logs.
Seconds common_span(std::span<const LoggedCluster> clusters);

// Returns the jobs in order of submission. With probability `cross`, a job moves half of its nodes,
// or as many as fit, to another cluster that is drawn at random. A job of one node gains a second
// node there instead.
std::vector<WorkloadJob> make_workload(std::span<const LoggedCluster> clusters, double cross,
                                       std::uint64_t seed, const std::optional<AddedJobs>& added = {});

}  // namespace tutti::replay
