#include "client/replay/study.hpp"

#include <algorithm>

namespace tutti::replay {
namespace {

// `nodes_counted(job)` is how many of a job's nodes count, out of `nodes`; with none, the job does not.
// Only what runs within `span` counts towards utilisation.
template <class NodesCounted>
Figures figures_of(std::span<const Job> jobs, std::span<const Seconds> waits, std::int64_t nodes,
                   Seconds span, NodesCounted nodes_counted) {
  constexpr double shortest_run = 10;
  Figures sums;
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

std::int64_t nodes_on(const Job& job, std::size_t cluster) {
  const auto portion = std::ranges::find(job.portions, cluster, &Portion::cluster);
  return portion == job.portions.end() ? 0 : portion->nodes;
}

// Until the last job that `counts` has ended.
template <class Counts>
Seconds last_end(const Study& study, Counts counts) {
  Seconds last{0};
  for (std::size_t index = 0; index < study.jobs.size(); ++index) {
    const LoggedJob& job = study.jobs[index].logged;
    if (counts(study.jobs[index])) last = std::max(last, job.submitted + study.waits[index] + job.run);
  }
  return last;
}

ClusterStudy study_cluster(const Study& study, const Cluster& cluster, std::size_t index) {
  const auto here = [&](const Job& job) { return nodes_on(job, index); };
  // A longer log's jobs keep arriving after this one has run out, and must not dilute it.
  const Seconds span = last_end(study, [&](const Job& job) { return job.home() == index; });
  const auto figures = [&](auto counted) {
    return figures_of(study.jobs, study.waits, cluster.log.nodes, span, counted);
  };
  return {.name = cluster.name,
          .nodes = cluster.log.nodes,
          .skipped = cluster.log.skipped,
          .all = figures(here),
          .local = figures([&](const Job& job) { return job.crosses() ? 0 : here(job); }),
          .cross = figures([&](const Job& job) { return job.crosses() ? here(job) : 0; })};
}

Study replay_once(std::span<const Cluster> clusters, const StudyOptions& options, const Progress& progress,
                  Disclosure disclosure = Disclosure::all) {
  Study study{.jobs = make_workload(clusters, options.cross, options.seed)};
  study.waits = simulate(clusters, study.jobs, options.policy, disclosure, progress);
  std::int64_t nodes = 0;
  for (const auto& cluster : clusters) {
    nodes += cluster.log.nodes;
    for (const auto& [cause, count] : cluster.log.skipped) study.skipped += count;
    study.clusters.push_back(study_cluster(study, cluster, study.clusters.size()));
  }
  const auto everywhere = [](const Job& job) {
    return job.portions.front().nodes + (job.crosses() ? job.portions.back().nodes : 0);
  };
  study.total = figures_of(study.jobs, study.waits, nodes, last_end(study, everywhere), everywhere);
  return study;
}

}  // namespace

Study run_study(std::span<const Cluster> clusters, const StudyOptions& options) {
  const bool compares = clusters.size() > 1;
  const bool crosses = compares && options.cross > 0;
  std::size_t total = 0;
  for (const auto& cluster : clusters)
    total += cluster.log.jobs.size() * (1 + (compares ? 1 : 0) + (crosses ? 1 : 0));
  std::size_t done = 0;
  const Progress progress = [&](std::size_t started) {
    if (options.progress) options.progress(static_cast<double>(done + started) / static_cast<double>(total));
  };

  Study study = replay_once(clusters, options, progress);
  done = study.jobs.size();
  for (std::size_t index = 0; compares && index < clusters.size(); ++index) {
    study.clusters[index].alone = replay_once(clusters.subspan(index, 1), options, progress).total;
    done += clusters[index].log.jobs.size();
  }
  if (!crosses) return study;
  const Study in_the_dark = replay_once(clusters, options, progress, Disclosure::few);
  for (std::size_t index = 0; index < clusters.size(); ++index) {
    study.clusters[index].cross_with_few_windows = in_the_dark.clusters[index].cross;
  }
  return study;
}

}  // namespace tutti::replay
