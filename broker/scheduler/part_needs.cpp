#include "broker/scheduler/part_needs.hpp"

#include <iterator>

#include "broker/placement/search_request.hpp"

namespace tutti::broker {

std::vector<PartNeeds> needs_of(const JobSpec& spec, const Federation& federation) {
  std::vector<PartNeeds> needs;
  for (const PartSpec& part : spec.parts) {
    needs.push_back({{},
                     minimum_size_of(part.request),
                     part.offset,
                     length_of(part, *spec.duration),
                     part.split.has_value()});
    for (const std::string& name : part.clusters) needs.back().clusters.push_back(&federation.at(name));
  }
  return needs;
}

bool any_uses_placeholders(const Federation& federation, std::span<const PartNeeds> parts) {
  return any_cluster(federation, parts,
                     [](const Cluster& cluster) { return cluster.up && cluster.uses_placeholders(); });
}

std::size_t steps_to_look_at(const Federation& federation, std::span<const PartNeeds> parts) {
  constexpr std::size_t steps_a_part = 30;
  constexpr std::size_t steps_a_choice = 5;
  std::size_t steps = 0;
  for (const PartNeeds& part : parts)
    steps += steps_a_part +
             steps_a_choice * (part.clusters.empty() ? federation.clusters().size() : part.clusters.size());
  return steps;
}

std::vector<const Cluster*> clusters_to_ask(const Federation& federation, std::span<const PartNeeds> parts,
                                            Instant now) {
  std::vector<const Cluster*> chosen;
  const auto choose_from = [&](std::span<const Cluster* const> clusters) {
    const auto is_prompt = [&](const Cluster* cluster) { return cluster->up && !cluster->is_lagging(now); };
    const bool any_prompt = std::ranges::any_of(clusters, is_prompt);
    std::ranges::copy_if(clusters, std::back_inserter(chosen), [&](const Cluster* cluster) {
      return any_prompt ? is_prompt(cluster) : cluster->up;
    });
  };

  std::vector<const Cluster*> every;
  for (const PartNeeds& part : parts) {
    if (!part.clusters.empty()) {
      choose_from(part.clusters);
    } else if (every.empty()) {
      for (const auto& [name, cluster] : federation.clusters()) every.push_back(&cluster);
      choose_from(every);
    }
  }
  std::ranges::sort(chosen, {}, &Cluster::name);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

Time immediate_start(const Federation& federation, const Job& job, std::span<const PartNeeds> parts,
                     Instant now) {
  Time latest = next_second(now);
  const bool stages = has_inputs(*job.spec);
  any_cluster(federation, parts, [&](const Cluster& cluster) {
    if (cluster.up)
      latest = std::max(latest,
                        stages ? earliest_start_with_inputs(job, cluster, now) : cluster.earliest_start(now));
    return false;
  });
  return latest;
}

}  // namespace tutti::broker
