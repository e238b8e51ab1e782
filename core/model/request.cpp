#include "core/model/request.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/model/task_layout.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

Resource resource_of(std::string type, std::int64_t count, std::vector<Resource> with = {}) {
  return {.type = std::move(type), .count = {count}, .with = std::move(with)};
}

// Nested counts multiply, so their product is capped. No cluster comes near the cap, and sums of capped
// values cannot overflow.
constexpr std::int64_t largest_minimum = std::int64_t{1} << 31;

void add_minimum(const Resource& resource, std::int64_t copies, bool in_slot, MinimumSize& minimum) {
  copies = std::min(copies * std::min(resource.count.min, largest_minimum), largest_minimum);
  if (resource.type == "node" && (in_slot || resource.exclusive)) minimum.whole_nodes += copies;
  if (resource.type == "core") minimum.cores += copies;
  if (resource.type == "gpu" && (in_slot || resource.exclusive || resource.with.empty()))
    minimum.gpus += copies;
  for (const auto& child : resource.with)
    add_minimum(child, copies, in_slot || resource.type == "slot", minimum);
}

}  // namespace

std::vector<Demand> with_early_start(std::vector<Demand> demands, Seconds early) {
  for (Demand& demand : demands) (demand.offset == Seconds{0} ? demand.length : demand.offset) += early;
  return demands;
}

ResourceRequest whole_nodes(std::int64_t count, const NodeMinimums& each) {
  Resource node = resource_of("node", count);
  node.exclusive = true;
  if (each.cores > 0) node.with.push_back(resource_of("core", each.cores));
  if (each.gpus > 0) node.with.push_back(resource_of("gpu", each.gpus));
  if (each.memory_mb > 0) node.with.push_back({.type = "memory", .count = {each.memory_mb}, .unit = "MB"});
  return {.resources = {std::move(node)}};
}

ResourceRequest shared_cores(std::int64_t cores, std::int64_t gpus) {
  if (gpus == 0) return {.resources = {resource_of("slot", cores, {resource_of("core", 1)})}};
  // Each GPU needs a core on its own node to drive it. The cores are shared out evenly; the rest go anywhere.
  const auto cores_each = cores / gpus;
  if (cores > 0 && cores_each == 0) {
    ResourceRequest request{
        .resources = {resource_of("slot", cores - gpus % cores,
                                  {resource_of("core", 1), resource_of("gpu", gpus / cores)})}};
    if (gpus % cores > 0) {
      request.resources.push_back(
          resource_of("slot", gpus % cores, {resource_of("core", 1), resource_of("gpu", gpus / cores + 1)}));
    }
    return request;
  }
  ResourceRequest request{
      .resources = {
          resource_of("slot", gpus,
                      {resource_of("core", std::max<std::int64_t>(cores_each, 1)), resource_of("gpu", 1)})}};
  if (cores % gpus > 0)
    request.resources.push_back(resource_of("slot", cores % gpus, {resource_of("core", 1)}));
  return request;
}

void add_gres(std::vector<Resource>& on_each_node, const Amounts& gres) {
  for (const auto& [name, amount] : gres) {
    if (name == "gpu") continue;
    Resource resource = resource_of(name, amount);
    on_each_node.push_back(is_share_of_a_gpu(name) ? resource_of("gpu", 1, {resource}) : resource);
    // An amount of one type counts towards the node's total of all types too.
    if (const auto colon = name.find(':'); colon != std::string::npos)
      on_each_node.push_back(resource_of(name.substr(0, colon), amount));
  }
}

void constrain(ResourceRequest& request, Constraint constraint) {
  if (request.constraint.op != Constraint::Op::all) {
    request.constraint = Constraint{.terms = {std::move(request.constraint)}};
  }
  request.constraint.terms.push_back(std::move(constraint));
}

std::optional<std::string_view> find_request_error(const ResourceRequest& request) {
  constexpr std::size_t most_names = 64;
  const auto is_name = [](const std::string& name) {
    const auto is_allowed = [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("_-.+@:/").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    return !name.empty() && name.size() <= 128 && std::ranges::all_of(name, is_allowed);
  };
  const auto are_valid = [&](const Amounts& amounts) {
    return amounts.size() <= most_names && std::ranges::all_of(amounts, [&](const auto& entry) {
             return is_name(entry.first) && entry.second >= 1 && entry.second <= std::int64_t{1} << 40;
           });
  };
  const auto is_count = [](std::int64_t count) { return count >= 0 && count <= largest_task_count; };
  const auto is_memory = [](std::int64_t megabytes) {
    return megabytes >= 0 && megabytes <= largest_memory_mb;
  };

  if (request.gpu_types.size() > most_names || !std::ranges::all_of(request.gpu_types, is_name))
    return "it may name up to 64 types of GPU, in letters, digits, '_', '-' and '.'";
  if (request.reservation.size() > 256 || printable(request.reservation) != request.reservation ||
      request.reservation.find_first_of(", ") != std::string::npos)
    return "it may name one reservation, without spaces";
  if (!are_valid(request.licenses)) return "it may name up to 64 licences, each with a count from 1";
  if (!is_count(request.threads_per_core) || !is_count(request.switches)) return "a count is out of range";
  if (!request.tasks) return std::nullopt;

  const TaskRequest& tasks = *request.tasks;
  if (!are_valid(tasks.gres)) return "it may name up to 64 generic resources, each with an amount from 1";
  const Count& first = request.resources.front().count;
  const auto is_in_range = [&](const TaskCount& count) { return is_count(tasks.*count.member); };
  const bool valid =
      std::ranges::all_of(task_counts, is_in_range) && std::ranges::all_of(gpu_counts, is_in_range) &&
      is_count(tasks.min_cores) && is_count(tasks.min_nodes) && is_count(tasks.max_nodes) &&
      is_count(tasks.core_spec.value_or(0)) && is_count(amount_of(tasks.gres, "gpu")) &&
      is_memory(tasks.mem.value_or(0)) && is_memory(tasks.mem_per_cpu) && is_memory(tasks.mem_per_gpu) &&
      (tasks.hint.empty() || is_name(tasks.hint)) && is_count(first.min) && first.max <= largest_task_count &&
      first.step == CountOperator::add;
  return valid ? std::nullopt : std::optional{"a count is out of range"};
}

MinimumSize minimum_size_of(const ResourceRequest& request) {
  MinimumSize minimum;
  for (const auto& resource : request.resources) add_minimum(resource, 1, false, minimum);
  // Only the cluster knows how many of Slurm's CPUs a core has, and how the tasks divide among its nodes.
  if (request.tasks) {
    constexpr std::int64_t most_threads = 64;
    const TaskLayout layout(request, {});
    const Size size = layout.size(layout.nodes().value_or(Count{}).min, {.threads_per_core = most_threads});
    minimum.cores = std::min(minimum.cores, size.cores);
    minimum.gpus = std::min(minimum.gpus, size.gpus);
  }
  return minimum;
}

}  // namespace tutti
