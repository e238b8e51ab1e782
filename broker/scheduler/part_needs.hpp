// What each part of a job needs at least, and so which clusters the job concerns.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/jobs/job.hpp"

namespace tutti::broker {

struct PartNeeds {
  std::vector<const Cluster*> clusters;  // those that it may use, or empty for any
  MinimumSize minimum;
  Seconds offset{0};
  Seconds length{0};
  bool split = false;
};

// One for each part.
std::vector<PartNeeds> needs_of(const JobSpec& spec, const Federation& federation);

// Whether `matches` is true of any cluster that the part may use.
template <class Predicate>
bool any_cluster(const Federation& federation, const PartNeeds& part, Predicate matches) {
  if (!part.clusters.empty())
    return std::ranges::any_of(part.clusters, [&](const Cluster* cluster) { return matches(*cluster); });
  return std::ranges::any_of(federation.clusters(), [&](const auto& entry) { return matches(entry.second); });
}

// Whether `matches` is true of any cluster that any of the parts may use.
template <class Predicate>
bool any_cluster(const Federation& federation, std::span<const PartNeeds> parts, Predicate matches) {
  return std::ranges::any_of(parts,
                             [&](const PartNeeds& part) { return any_cluster(federation, part, matches); });
}

// Whether any of the parts may use a cluster that is up and uses placeholders.
bool any_uses_placeholders(const Federation& federation, std::span<const PartNeeds> parts);

// What it counts for in a WorkBudget to see whether a job with these parts might start.
std::size_t steps_to_look_at(const Federation& federation, std::span<const PartNeeds> parts);

// The clusters that the parts may use and that are up, by name. A lagging cluster is left out wherever a part
// has another to choose from.
std::vector<const Cluster*> clusters_to_ask(const Federation& federation, std::span<const PartNeeds> parts,
                                            Instant now);

// The latest start that still counts as "now" for these parts: by then the slowest of their clusters could
// start a booking that was made at once, and have its inputs.
Time immediate_start(const Federation& federation, const Job& job, std::span<const PartNeeds> parts,
                     Instant now);

}  // namespace tutti::broker
