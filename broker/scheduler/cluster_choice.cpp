#include "broker/scheduler/cluster_choice.hpp"

#include <fmt/core.h>

#include "broker/clusters/suitability.hpp"
#include "broker/placement/cause.hpp"

namespace tutti::broker {
namespace {

// A cluster that would suit the part, and is not among those that are up, is what the part waits for.
std::optional<Blocker> why_no_cluster_suits(const Federation& federation, const PartSpec& part,
                                            bool needs_commands) {
  std::optional<Blocker> why;
  for (const auto& [name, cluster] : federation.clusters()) {
    if (!cluster.enrolled || !may_use(part, name) || (needs_commands && lacks_a_command(cluster, part)))
      continue;
    const auto refusal = refusal_of(cluster, part);
    if (!refusal) return cluster_down_blocker(name, part.name);
    // A cluster that is named-only is the least likely to be the one that the user had in mind.
    if (!why || !cluster.inventory.named_only)
      why = Blocker{part.name, name, ReasonCode::site_limit,
                    fmt::format("no cluster takes part {}: cluster {} {}", part.name, name, *refusal)};
  }
  return why;
}

}  // namespace

void keep_to_suitable_clusters(const Federation& federation, bool keeps_to_commands, SearchRequest& request) {
  std::vector<const Cluster*> clusters;
  clusters.reserve(request.clusters.size());
  for (const CandidateCluster& candidate : request.clusters)
    clusters.push_back(&federation.at(candidate.name));

  for (std::size_t index = 0; const PartSpec& part : request.shape.spec->parts) {
    const bool needs_commands = keeps_to_commands && has_choice_of_commands(federation, part);
    bool has_cluster = false;
    bool lost_a_cluster = false;
    for (std::size_t place = 0; place < clusters.size(); ++place) {
      const Cluster& cluster = *clusters[place];
      const bool allowed = may_use(part, cluster.name);
      const bool suits =
          allowed && !refusal_of(cluster, part) && !(needs_commands && lacks_a_command(cluster, part));
      request.clusters[place].barred[index] = !suits;
      request.clusters[place].lacks_features[index] = suits && !features_lacking(cluster, part).empty();
      has_cluster |= suits;
      lost_a_cluster |= allowed && !suits;
    }
    if (const auto why = lost_a_cluster && !has_cluster
                             ? why_no_cluster_suits(federation, part, needs_commands)
                             : std::nullopt)
      request.unsuited.emplace(index, *why);
    ++index;
  }
}

}  // namespace tutti::broker
