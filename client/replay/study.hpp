// What a replay says of a federation and of each cluster in it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/replay/simulator.hpp"
#include "core/model/fields.hpp"

namespace tutti::replay {

struct Figures {
  std::int64_t jobs = 0;
  double mean_wait = 0;              // seconds
  double mean_bounded_slowdown = 0;  // a run counts as at least 10 seconds
  double utilisation = 0;            // from the first submission to the last end

  TUTTI_FIELDS(jobs, mean_wait, mean_bounded_slowdown, utilisation)
};

struct ClusterStudy {
  std::string name;
  std::int64_t nodes = 0;
  std::map<std::string, std::int64_t> skipped;
  // Of the jobs with a part on it.
  Figures all;
  Figures local;
  Figures cross;
  std::optional<Figures> alone;  // its own log with no federation, where there are several clusters
  std::optional<Figures> cross_with_few_windows;  // under Disclosure::few, where jobs cross

  TUTTI_FIELDS(name, nodes, skipped, all, local, cross, alone, cross_with_few_windows)
};

struct Study {
  Figures total;
  std::int64_t skipped = 0;
  std::vector<ClusterStudy> clusters;
  std::vector<Job> jobs;
  std::vector<Seconds> waits;  // one a job
};

struct StudyOptions {
  QueuePolicy policy = QueuePolicy::hybrid;
  double cross = 0;
  std::uint64_t seed = 1;
  std::function<void(double)> progress;  // from 0 to 1
};

Study run_study(std::span<const Cluster> clusters, const StudyOptions& options);

// The share of local and of cross-cluster jobs that had started after each wait.
std::string waits_as_svg(const Study& study);

}  // namespace tutti::replay
