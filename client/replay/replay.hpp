// What a replay says of a federation and of each cluster in it.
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
  // Of the jobs with a part on it.
  JobStatistics all;
  JobStatistics local;
  JobStatistics cross;
  std::optional<JobStatistics> alone;  // its own log with no federation, where there are several clusters
  std::optional<JobStatistics> cross_with_few_windows;  // under Disclosure::few, where jobs cross

  TUTTI_FIELDS(name, nodes, skipped, all, local, cross, alone, cross_with_few_windows)
};

struct ReplayResult {
  JobStatistics total;
  std::int64_t skipped = 0;
  std::vector<ClusterResult> clusters;
  std::vector<WorkloadJob> jobs;
  std::vector<Seconds> waits;  // one a job
};

struct ReplayOptions {
  QueuePolicy policy = QueuePolicy::hybrid;
  double cross = 0;
  std::uint64_t seed = 1;
  std::function<void(double)> progress;  // from 0 to 1
};

ReplayResult run_replay(std::span<const LoggedCluster> clusters, const ReplayOptions& options);

}  // namespace tutti::replay
