#include "broker/placement/search_request.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

constexpr std::size_t node_bytes = 80;
constexpr int deepest_request = 32;

std::size_t bytes_of(const Resource& resource, int depth) {
  if (depth > deepest_request) return most_job_request_bytes;
  std::size_t bytes = node_bytes + resource.type.size() + resource.unit.size() + 9 * resource.counts.size();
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

// See Demand::cores_per_task. The numbers are those that an agent would give sbatch.
std::optional<std::int64_t> cores_per_task_of(const ResourceRequest& request, const Launch& launch) {
  const auto is_fixed = [](const Resource& resource) { return resource.count.min == resource.count.max; };
  const auto is_plain = [&](const Resource& leaf) {
    return (leaf.type == "core" || leaf.type == "gpu") && is_fixed(leaf) && leaf.with.empty();
  };
  const auto is_plain_slot = [&](const Resource& slot) {
    return slot.type == "slot" && is_fixed(slot) && std::ranges::all_of(slot.with, is_plain);
  };
  if (request.tasks || !launch.script.empty() || !launch.sbatch_options.empty() ||
      !std::ranges::all_of(request.resources, is_plain_slot))
    return std::nullopt;
  const std::int64_t cores = minimum_size_of(request).cores;
  const std::int64_t tasks = launch.tasks > 0 ? launch.tasks : launch.tasks_per_node;
  const std::int64_t each = launch.cores_per_task <= 0 && tasks > 0 ? cores / tasks : launch.cores_per_task;
  const std::int64_t divisor = std::max<std::int64_t>(each, 1);
  if (cores == 0 || each < 0 || cores % divisor != 0 || (tasks > 0 && tasks != cores / divisor))
    return std::nullopt;
  return each;
}

// A `per-cluster` entry may lay a script's tasks out in its own way.
void apply_task_counts(TaskRequest& tasks, const Launch& usual, const Launch& here) {
  if (here.tasks_per_node != usual.tasks_per_node)
    tasks.ntasks_per_node = std::clamp<std::int64_t>(here.tasks_per_node, 0, largest_task_count);
  if (here.cores_per_task != usual.cores_per_task)
    tasks.cpus_per_task = std::clamp<std::int64_t>(here.cores_per_task, 0, largest_task_count);
}

}  // namespace

std::size_t estimated_bytes(const ResourceRequest& request) {
  std::size_t bytes = request.partition.size() + request.reservation.size() + bytes_of(request.constraint, 1);
  for (const Resource& resource : request.resources) bytes += bytes_of(resource, 1);
  for (const std::string& type : request.gpu_types) bytes += type.size() + 2;
  for (const auto& [name, count] : request.licenses) bytes += name.size() + 10;
  if (!request.tasks) return bytes;
  bytes += 5 * node_bytes;
  for (const auto& [name, amount] : request.tasks->gres) bytes += name.size() + 10;
  return bytes;
}

Demand JobShape::demand(std::size_t part, const std::string& cluster, std::int64_t nodes,
                        Seconds duration) const {
  const PartSpec& wanted = spec->parts[part];
  Demand demand{wanted.request, wanted.offset, length_of(wanted, duration), smallest_nodes};
  const auto overrides = wanted.per_cluster.find(cluster);
  if (overrides != wanted.per_cluster.end()) demand.request.partition = overrides->second.partition;
  demand.request.reservation = wanted.reservation_on(cluster);
  const Launch& launch = wanted.launch_on(cluster);
  demand.billing = {launch.account, launch.qos};
  demand.fewest_nodes = fewest_nodes;
  demand.cores_per_task = cores_per_task_of(wanted.request, launch);
  if (demand.request.tasks) apply_task_counts(*demand.request.tasks, wanted.launch, launch);
  if (nodes > 0) demand.request.resources.front().count = {nodes};
  if (!properties.empty()) constrain(demand.request, {Constraint::Op::properties, properties});
  return demand;
}

Launch what_placement_needs(const Launch& launch) {
  Launch placed{.script = launch.script.empty() ? "" : "#",
                .account = launch.account,
                .qos = launch.qos,
                .tasks = launch.tasks,
                .tasks_per_node = launch.tasks_per_node,
                .cores_per_task = launch.cores_per_task,
                .is_allocation = launch.is_allocation,
                .takes_input = launch.takes_input,
                .image = launch.image.substr(0, 1)};
  if (!launch.sbatch_options.empty()) placed.sbatch_options[""];
  for (const auto& [name, value] : launch.extra_options) placed.extra_options[name];
  placed.arguments.resize(std::min<std::size_t>(launch.arguments.size(), 1));
  return placed;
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
