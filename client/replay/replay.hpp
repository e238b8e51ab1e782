// Replays workload logs through the scheduler, and computes statistics for the whole federation
// and for each cluster.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/replay/simulator.hpp"
#include "core/model/fields.hpp"

namespace tutti::replay {

struct JobStatistics {
  std::int64_t jobs = 0;
  double mean_wait = 0;              // seconds
  double mean_bounded_slowdown = 0;  // a run counts as at least 10 seconds
  double utilisation = 0;            // from the first submission to the last end

  TUTTI_FIELDS(jobs, mean_wait, mean_bounded_slowdown, utilisation)
};

struct ClusterResult {
  std::string name;
  std::int64_t nodes = 0;
  std::map<std::string, std::int64_t> skipped;
  // These three cover the jobs that have a part on this cluster.
  JobStatistics all;
  JobStatistics local;
  JobStatistics cross;
  // The cluster's own log, replayed without a federation. This is set only if there are several clusters.
  std::optional<JobStatistics> alone;
  // Like `cross`, but under OfferedWindows::few. This is set only if some share of the jobs crosses clusters.
  std::optional<JobStatistics> cross_with_few_windows;

  TUTTI_FIELDS(name, nodes, skipped, all, local, cross, alone, cross_with_few_windows)
};

struct ReplayResult {
  JobStatistics total;
  std::int64_t skipped = 0;
  std::vector<ClusterResult> clusters;
  std::vector<WorkloadJob> jobs;
  std::vector<Seconds> waits;  // in the order of `jobs`
};

struct ReplayOptions {
  QueuePolicy policy = QueuePolicy::hybrid;
  double cross = 0;
  std::uint64_t seed = 1;
  std::function<void(double)> progress;  // from 0 to 1
};

ReplayResult run_replay(std::span<const LoggedCluster> clusters, const ReplayOptions& options);

}  // namespace tutti::replay
