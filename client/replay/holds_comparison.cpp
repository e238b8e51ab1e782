#include "client/replay/holds_comparison.hpp"

#include <algorithm>

namespace tutti::replay {
namespace {

struct HoldsTotals {
  std::int64_t cross_jobs = 0;
  std::int64_t local_jobs = 0;
  Seconds cross_wait{0};
  Seconds local_wait{0};
  double run_node_seconds = 0;
  double idle_node_seconds = 0;

  void add(std::span<const WorkloadJob> jobs, const SimulationResult& result) {
    idle_node_seconds += result.idle_node_seconds;
    for (std::size_t index = 0; const WorkloadJob& job : jobs) {
      ++(job.is_cross_cluster() ? cross_jobs : local_jobs);
      (job.is_cross_cluster() ? cross_wait : local_wait) += result.waits[index++];
      if (!job.is_cross_cluster()) continue;
      for (const WorkloadPart& part : job.parts)
        run_node_seconds += static_cast<double>(part.nodes * job.logged.run.count());
    }
  }
};

double mean_of(Seconds sum, std::int64_t count) {
  return static_cast<double>(sum.count()) / static_cast<double>(std::max<std::int64_t>(count, 1));
}

}  // namespace

std::vector<HoldsResult> compare_holds(std::span<const LoggedCluster> clusters, const ReplayOptions& options,
                                       const HoldsComparison& comparison) {
  using enum SiteHolds::Kind;
  std::vector<SiteHolds> ways{{untimed_placeholders}, {placeholders}};
  for (const IdleBudget& budget : comparison.idle_budgets) ways.push_back({placeholders, budget});
  ways.push_back({reservations});

  std::vector<HoldsResult> results;
  for (const SiteHolds& holds : ways) {
    HoldsTotals totals;
    for (std::int64_t run = 0; run < comparison.runs; ++run) {
      const auto jobs = make_workload(clusters, options.cross, options.seed + run, comparison.added);
      totals.add(jobs, simulate(clusters, jobs, {.policy = options.policy, .holds = holds}));
      if (options.progress) {
        options.progress(static_cast<double>(std::ssize(results) * comparison.runs + run + 1) /
                         static_cast<double>(std::ssize(ways) * comparison.runs));
      }
    }
    results.push_back({holds.kind, holds.idle_budget ? to_text(*holds.idle_budget) : "", totals.cross_jobs,
                       mean_of(totals.cross_wait, totals.cross_jobs),
                       totals.idle_node_seconds / std::max(totals.run_node_seconds, 1.0),
                       mean_of(totals.local_wait, totals.local_jobs)});
  }
  return results;
}

}  // namespace tutti::replay
