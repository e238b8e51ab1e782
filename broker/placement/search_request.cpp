#include "broker/placement/search_request.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

constexpr std::size_t node_bytes = 80;
constexpr int deepest_request = 32;

std::size_t bytes_of(const Resource& resource, int depth) {
  if (depth > deepest_request) return most_job_request_bytes;
  std::size_t bytes = node_bytes + resource.type.size() + resource.unit.size();
  for (const Resource& child : resource.with) bytes += bytes_of(child, depth + 1);
  return bytes;
}

std::size_t bytes_of(const Constraint& constraint, int depth) {
  if (depth > deepest_request) return most_job_request_bytes;
  std::size_t bytes = node_bytes;
  for (const std::string& value : constraint.values) bytes += value.size() + 2;
  for (const Constraint& term : constraint.terms) bytes += bytes_of(term, depth + 1);
  return bytes;
}

}  // namespace

std::size_t estimated_bytes(const ResourceRequest& request) {
  std::size_t bytes = request.partition.size() + bytes_of(request.constraint, 1);
  for (const Resource& resource : request.resources) bytes += bytes_of(resource, 1);
  return bytes;
}

Demand JobShape::demand(std::size_t part, const std::string& cluster, std::int64_t nodes,
                        Seconds duration) const {
  const PartSpec& wanted = spec->parts[part];
  Demand demand{wanted.request, wanted.offset, length_of(wanted, duration), smallest_nodes};
  const auto overrides = wanted.per_cluster.find(cluster);
  if (overrides != wanted.per_cluster.end()) demand.request.partition = overrides->second.partition;
  const Launch& launch = wanted.launch_on(cluster);
  demand.billing = {launch.account, launch.qos};
  demand.fewest_nodes = fewest_nodes;
  if (nodes > 0) demand.request.resources.front().count = {nodes};
  if (!properties.empty()) constrain(demand.request, {Constraint::Op::properties, properties});
  return demand;
}

Seconds length_of(const PartSpec& part, Seconds job_duration) {
  return part.duration.value_or(job_duration - part.offset);
}

bool has_later_stages(const JobSpec& spec) {
  return std::ranges::any_of(spec.parts, [](const PartSpec& part) { return part.offset > Seconds{0}; });
}

bool may_use(const PartSpec& part, const std::string& cluster) {
  return part.clusters.empty() || std::ranges::find(part.clusters, cluster) != part.clusters.end();
}

}  // namespace tutti::broker
