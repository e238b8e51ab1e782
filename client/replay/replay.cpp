#include "client/replay/replay.hpp"

#include <algorithm>

namespace tutti::replay {
namespace {

// `nodes_counted(job)` says how many of a job's nodes count, out of the `nodes` that exist. A job for which
// it is 0 is left out. Only what runs within `span` counts towards utilisation.
template <class NodesCounted>
JobStatistics statistics_of(std::span<const WorkloadJob> jobs, std::span<const Seconds> waits,
                            std::int64_t nodes, Seconds span, NodesCounted nodes_counted) {
  constexpr double shortest_run = 10;
  JobStatistics sums;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const auto counted = nodes_counted(jobs[index]);
    if (counted == 0) continue;
    const auto wait = static_cast<double>(waits[index].count());
    const auto run = static_cast<double>(jobs[index].logged.run.count());
    ++sums.jobs;
    sums.mean_wait += wait;
    sums.mean_bounded_slowdown += std::max(1.0, (wait + run) / std::max(run, shortest_run));
    const auto left = static_cast<double>((span - jobs[index].logged.submitted - waits[index]).count());
    sums.utilisation += std::clamp(left, 0.0, run) * static_cast<double>(counted);
  }
  if (sums.jobs == 0) return {};
  const auto count = static_cast<double>(sums.jobs);
  return {sums.jobs, sums.mean_wait / count, sums.mean_bounded_slowdown / count,
          sums.utilisation / static_cast<double>(nodes) / static_cast<double>(span.count())};
}

std::int64_t nodes_on(const WorkloadJob& job, std::size_t cluster) {
  const auto part = std::ranges::find(job.parts, cluster, &WorkloadPart::cluster);
  return part == job.parts.end() ? 0 : part->nodes;
}

// Returns the time at which the last of the jobs that `counts` accepts has ended.
template <class Counts>
Seconds last_end(const ReplayResult& result, Counts counts) {
  Seconds last{0};
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    const LoggedJob& job = result.jobs[index].logged;
    if (counts(result.jobs[index])) last = std::max(last, job.submitted + result.waits[index] + job.run);
  }
  return last;
}

ClusterResult cluster_result(const ReplayResult& result, const LoggedCluster& cluster, std::size_t index) {
  const auto here = [&](const WorkloadJob& job) { return nodes_on(job, index); };
  // Measure over this cluster's own log only. A longer log's jobs keep arriving afterwards, and that time
  // would lower this cluster's utilisation.
  const Seconds span = last_end(result, [&](const WorkloadJob& job) { return job.home() == index; });
  const auto statistics = [&](auto counted) {
    return statistics_of(result.jobs, result.waits, cluster.log.nodes, span, counted);
  };
  return {
      .name = cluster.name,
      .nodes = cluster.log.nodes,
      .skipped = cluster.log.skipped,
      .all = statistics(here),
      .local = statistics([&](const WorkloadJob& job) { return job.is_cross_cluster() ? 0 : here(job); }),
      .cross = statistics([&](const WorkloadJob& job) { return job.is_cross_cluster() ? here(job) : 0; })};
}

ReplayResult replay_once(std::span<const LoggedCluster> clusters, const ReplayOptions& options,
                         const OnProgress& progress, OfferedWindows offered = OfferedWindows::all) {
  ReplayResult result{.jobs = make_workload(clusters, options.cross, options.seed)};
  result.waits = simulate(clusters, result.jobs, {options.policy, offered}, progress).waits;
  std::int64_t nodes = 0;
  for (const auto& cluster : clusters) {
    nodes += cluster.log.nodes;
    for (const auto& [cause, count] : cluster.log.skipped) result.skipped += count;
    result.clusters.push_back(cluster_result(result, cluster, result.clusters.size()));
  }
  const auto everywhere = [](const WorkloadJob& job) {
    return job.parts.front().nodes + (job.is_cross_cluster() ? job.parts.back().nodes : 0);
  };
  result.total = statistics_of(result.jobs, result.waits, nodes, last_end(result, everywhere), everywhere);
  return result;
}

}  // namespace

ReplayResult run_replay(std::span<const LoggedCluster> clusters, const ReplayOptions& options) {
  const bool compares = clusters.size() > 1;
  const bool has_cross_jobs = compares && options.cross > 0;
  std::size_t total = 0;
  for (const auto& cluster : clusters)
    total += cluster.log.jobs.size() * (1 + (compares ? 1 : 0) + (has_cross_jobs ? 1 : 0));
  std::size_t done = 0;
  const OnProgress progress = [&](std::size_t started) {
    if (options.progress) options.progress(static_cast<double>(done + started) / static_cast<double>(total));
  };

  ReplayResult result = replay_once(clusters, options, progress);
  done = result.jobs.size();
  for (std::size_t index = 0; compares && index < clusters.size(); ++index) {
    result.clusters[index].alone = replay_once(clusters.subspan(index, 1), options, progress).total;
    done += clusters[index].log.jobs.size();
  }
  if (!has_cross_jobs) return result;
  const ReplayResult with_few_windows = replay_once(clusters, options, progress, OfferedWindows::few);
  for (std::size_t index = 0; index < clusters.size(); ++index) {
    result.clusters[index].cross_with_few_windows = with_few_windows.clusters[index].cross;
  }
  return result;
}

}  // namespace tutti::replay
