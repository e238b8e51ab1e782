#include "client/replay/workload.hpp"

#include <algorithm>
#include <random>
#include <tuple>

namespace tutti::replay {

Seconds common_span(std::span<const LoggedCluster> clusters) {
  Seconds span = forever;
  for (const auto& [name, log] : clusters)
    span = std::min(span, log.jobs.empty() ? Seconds{0} : log.jobs.back().submitted);
  return span;
}

std::vector<WorkloadJob> make_workload(std::span<const LoggedCluster> clusters, double cross,
                                       std::uint64_t seed, const std::optional<AddedJobs>& added) {
  // The standard distributions differ between C++ libraries, and a seed should give the same jobs everywhere.
  std::mt19937_64 random(seed);
  const auto fraction = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };

  const auto other_than = [&](std::size_t home) {
    return (home + 1 + random() % (clusters.size() - 1)) % clusters.size();
  };
  std::vector<WorkloadJob> jobs;
  for (std::size_t home = 0; home < clusters.size(); ++home) {
    for (const auto& logged : clusters[home].log.jobs) {
      auto& parts = jobs.emplace_back(WorkloadJob{logged, {{home, logged.nodes}}}).parts;
      if (clusters.size() < 2 || fraction() >= cross) continue;
      const auto other = other_than(home);
      const auto moved = std::min(logged.nodes / 2, clusters[other].log.nodes);
      parts = {{home, logged.nodes - moved}, {other, std::max<std::int64_t>(moved, 1)}};
    }
  }
  for (Seconds from{0}; added && from + added->every <= common_span(clusters); from += added->every) {
    const Seconds submitted = from + std::chrono::floor<Seconds>(fraction() * added->every);
    const std::size_t home = random() % clusters.size();
    jobs.push_back({{0, submitted, 2 * added->nodes, added->duration, added->duration},
                    {{home, added->nodes}, {other_than(home), added->nodes}}});
  }
  std::ranges::stable_sort(jobs, {}, [](const WorkloadJob& job) {
    return std::tuple(job.logged.submitted, job.home(), job.logged.number);
  });
  return jobs;
}

}  // namespace tutti::replay
