#include "client/replay/workload.hpp"

#include <algorithm>
#include <random>
#include <tuple>

namespace tutti::replay {

std::vector<WorkloadJob> make_workload(std::span<const LoggedCluster> clusters, double cross,
                                       std::uint64_t seed) {
  // The standard distributions differ between C++ libraries, and a seed should give the same jobs everywhere.
  std::mt19937_64 random(seed);
  const auto fraction = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };

  std::vector<WorkloadJob> jobs;
  for (std::size_t home = 0; home < clusters.size(); ++home) {
    for (const auto& logged : clusters[home].log.jobs) {
      auto& parts = jobs.emplace_back(WorkloadJob{logged, {{home, logged.nodes}}}).parts;
      if (clusters.size() < 2 || fraction() >= cross) continue;
      const auto other = (home + 1 + random() % (clusters.size() - 1)) % clusters.size();
      const auto moved = std::min(logged.nodes / 2, clusters[other].log.nodes);
      parts = {{home, logged.nodes - moved}, {other, std::max<std::int64_t>(moved, 1)}};
    }
  }
  std::ranges::stable_sort(jobs, {}, [](const WorkloadJob& job) {
    return std::tuple(job.logged.submitted, job.home(), job.logged.number);
  });
  return jobs;
}

}  // namespace tutti::replay
