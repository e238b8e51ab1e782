#include "core/model/task_layout.hpp"

#include <algorithm>

#include "core/model/arithmetic.hpp"

namespace tutti {
namespace {

// A count that was not given counts as one.
std::int64_t product_of(std::int64_t left, std::int64_t right) {
  return std::min(std::max<std::int64_t>(left, 1) * std::max<std::int64_t>(right, 1), largest_task_count);
}

std::vector<Resource> resources_of(const NodeNeeds& needs) {
  std::vector<Resource> resources{{.type = "core", .count = {needs.cores}}};
  if (needs.gpus > 0) resources.push_back({.type = "gpu", .count = {needs.gpus}});
  if (needs.memory_mb > 0) resources.push_back({.type = "memory", .count = {needs.memory_mb}, .unit = "MB"});
  return resources;
}

}  // namespace

TaskLayout::TaskLayout(const ResourceRequest& request, const AllocationRules& rules)
    : request_(request), tasks_(*request.tasks), rules_(rules), total_gpus_(tasks_.gpus) {
  if (total_gpus_ == 0 && tasks_.ntasks_per_gpu > 0 && gpus_on_every_node() == 0)
    total_gpus_ = divide_up(tasks_.ntasks, tasks_.ntasks_per_gpu);
}

bool TaskLayout::takes_whole_nodes() const {
  return rules_.exclusive || tasks_.exclusive == Exclusive::node || tasks_.exclusive == Exclusive::topo ||
         (tasks_.core_spec && rules_.allows_core_spec);
}

bool TaskLayout::overcommits_with_gres() const {
  return tasks_.overcommit &&
         (!tasks_.gres.empty() || total_gpus_ + gpus_on_every_node() + tasks_.gpus_per_task > 0);
}

bool TaskLayout::depends_on_sockets() const {
  return tasks_.sockets_per_node + tasks_.cores_per_socket + tasks_.ntasks_per_socket > 0 ||
         tasks_.hint == "memory_bound";
}

std::optional<Count> TaskLayout::nodes() const {
  if (tasks_.names_nodes) return request_.resources.front().count;
  if (tasks_.ntasks_per_node > 0) return Count{divide_up(tasks_on(1), tasks_.ntasks_per_node)};
  if (total_gpus_ > 0 && gpus_on_every_node() > 0) return Count{divide_up(total_gpus_, gpus_on_every_node())};
  return std::nullopt;
}

bool TaskLayout::takes_fewest_nodes() const {
  return total_gpus_ > 0 || (tasks_.gpus_per_task > 0 && tasks_.ntasks > 0);
}

std::int64_t TaskLayout::most_nodes() const {
  if (total_gpus_ == 0) return tasks_on(1);
  return tasks_.ntasks > 0 ? std::min(tasks_.ntasks, total_gpus_) : total_gpus_;
}

// The job's tasks, if it has that many nodes.
std::int64_t TaskLayout::tasks_on(std::int64_t nodes) const {
  if (tasks_.ntasks > 0) return tasks_.ntasks;
  if (tasks_.ntasks_per_gpu > 0)
    return product_of(total_gpus_ > 0 ? total_gpus_ : product_of(nodes, gpus_on_every_node()),
                      tasks_.ntasks_per_gpu);
  if (tasks_.gpus_per_task > 0 && total_gpus_ > 0) return divide_up(total_gpus_, tasks_.gpus_per_task);
  if (tasks_.ntasks_per_node > 0) return product_of(nodes, tasks_.ntasks_per_node);
  if (tasks_.gpus_per_task > 0 && gpus_on_every_node() > 0)
    return product_of(nodes, gpus_on_every_node() / tasks_.gpus_per_task);
  if (!tasks_.names_nodes || tasks_.cpus_are_cores) return nodes;
  // With a number of nodes, sbatch makes a task for each socket, core and thread that the script names.
  const std::int64_t cores = product_of(tasks_.sockets_per_node, tasks_.cores_per_socket);
  return product_of(nodes, product_of(cores, request_.threads_per_core));
}

std::int64_t TaskLayout::gpus_on_every_node() const {
  return std::max(
      {std::min(amount_of(tasks_.gres, "gpu"), largest_task_count), tasks_.gpus_per_node,
       tasks_.gpus_per_socket > 0 ? product_of(tasks_.gpus_per_socket, tasks_.sockets_per_node) : 0});
}

std::int64_t TaskLayout::specialized_cores() const {
  return rules_.allows_core_spec ? tasks_.core_spec.value_or(0) : 0;
}

std::int64_t TaskLayout::threads_used(const NodeTraits& node) const {
  if (request_.threads_per_core > 0) return request_.threads_per_core;
  return tasks_.hint.empty() || tasks_.hint == "multithread" ? node.threads_per_core : 1;
}

bool TaskLayout::fits_node(std::int64_t nodes, const NodeTraits& node) const {
  if (tasks_.mincpus > node.cores * node.threads_per_core) return false;
  if (node.sockets == 0) return true;
  return tasks_.sockets_per_node <= node.sockets && tasks_.cores_per_socket * node.sockets <= node.cores &&
         (tasks_.ntasks_per_socket == 0 || tasks_.overcommit ||
          divide_up(tasks_on(nodes), nodes) <= tasks_.ntasks_per_socket * node.sockets);
}

NodeNeeds TaskLayout::even_share(std::int64_t nodes, const NodeTraits& node) const {
  return needs_of(divide_up(tasks_on(nodes), nodes), divide_up(total_gpus_, nodes), node);
}

NodeNeeds TaskLayout::largest_share(std::int64_t nodes, const NodeTraits& node) const {
  const std::int64_t even = divide_up(tasks_on(nodes), nodes);
  std::int64_t tasks = std::max(tasks_on(nodes) - (nodes - 1), even);
  if (tasks_.ntasks_per_node > 0) tasks = std::clamp(tasks_.ntasks_per_node, even, tasks);
  const bool gpus_may_vary = total_gpus_ > nodes && gpus_on_every_node() == 0 && tasks_.gpus_per_task == 0;
  return needs_of(tasks, gpus_may_vary ? total_gpus_ - (nodes - 1) : divide_up(total_gpus_, nodes), node);
}

// The tasks and the GPUs that do not divide evenly go to the first nodes.
Size TaskLayout::size(std::int64_t nodes, const NodeTraits& node) const {
  const std::int64_t tasks = std::max(tasks_on(nodes), nodes);
  std::array edges{tasks % nodes, total_gpus_ % nodes, nodes};
  std::ranges::sort(edges);
  Size size{.nodes = nodes};
  for (std::int64_t first = 0; const std::int64_t end : edges) {
    const auto on_these = [&](std::int64_t total) { return total / nodes + (first < total % nodes ? 1 : 0); };
    const NodeNeeds each = needs_of(on_these(tasks), on_these(total_gpus_), node);
    size += {0, each.cores * (end - first), each.gpus * (end - first)};
    first = end;
  }
  return size;
}

NodeNeeds TaskLayout::needs_of(std::int64_t tasks, std::int64_t gpus, const NodeTraits& node) const {
  NodeNeeds needs{.gpus = std::max(gpus, gpus_on_every_node())};
  if (tasks_.gpus_per_task > 0)
    needs.gpus = std::max(gpus_on_every_node(), product_of(tasks, tasks_.gpus_per_task));
  needs.cores = cores_for(tasks, needs.gpus, node);
  needs.memory_mb = memory_for(needs, node);
  needs.cores += specialized_cores();
  return needs;
}

// A job that asks for more memory per CPU than the site allows gets this many CPUs for each that it asks for.
std::int64_t TaskLayout::cpus_for_memory() const {
  const bool over = !tasks_.cpus_are_cores && rules_.max_mem_per_cpu > 0 && tasks_.mem_per_cpu > 0;
  return over ? divide_up(tasks_.mem_per_cpu, rules_.max_mem_per_cpu) : 1;
}

std::int64_t TaskLayout::cores_for(std::int64_t tasks, std::int64_t gpus, const NodeTraits& node) const {
  const std::int64_t cpus_in_core = tasks_.cpus_are_cores ? 1 : threads_used(node);
  const std::int64_t per_task = product_of(tasks_.cpus_per_task, cpus_for_memory());
  const std::int64_t per_gpu =
      tasks_.cpus_per_gpu > 0 || tasks_.cpus_per_task > 0 ? tasks_.cpus_per_gpu : rules_.def_cpus_per_gpu;
  if (tasks_.overcommit) tasks = 1;

  // Slurm gives CPUs for whole tasks only.
  const std::int64_t least = tasks_.cpus_are_cores ? tasks_.mincpus : tasks_.mincpus / per_task * per_task;
  const std::int64_t cpus = std::max({product_of(tasks, per_task), least, gpus * per_gpu});
  std::int64_t cores = std::max(divide_up(cpus, cpus_in_core), tasks_.min_cores);
  if (rules_.max_mem_per_cpu > 0 && tasks_.mem)
    cores = std::max(cores, divide_up(memory_for({}, node), rules_.max_mem_per_cpu * threads_used(node)));
  const std::int64_t tasks_in_core = tasks_.ntasks_per_core > 0 ? tasks_.ntasks_per_core
                                     : rules_.one_task_per_core ? 1
                                                                : 0;
  if (tasks_in_core > 0)
    cores = std::max(cores, divide_up(product_of(tasks, divide_up(per_task, cpus_in_core)), tasks_in_core));
  return std::min(cores, largest_task_count);
}

std::int64_t TaskLayout::memory_for(const NodeNeeds& needs, const NodeTraits& node) const {
  const std::int64_t all_memory = node.memory_mb <= largest_memory_mb ? node.memory_mb : 0;
  if (tasks_.mem) return *tasks_.mem > 0 ? *tasks_.mem : all_memory;
  if (tasks_.mem_per_gpu > 0 && needs.gpus > 0)
    return std::min(tasks_.mem_per_gpu * needs.gpus, largest_memory_mb);
  // Memory is for the CPUs that the job is given, which may be more than it asks for.
  const bool for_all_cores = takes_whole_nodes() && rules_.counts_memory;
  const std::int64_t cores =
      for_all_cores ? std::max(node.cores - specialized_cores(), needs.cores) : needs.cores;
  const std::int64_t cpus = product_of(cores, threads_used(node));
  if (tasks_.mem_per_cpu > 0) {
    const std::int64_t amount =
        tasks_.cpus_are_cores ? tasks_.mem_per_cpu * cores : tasks_.mem_per_cpu / cpus_for_memory() * cpus;
    return std::min(amount, largest_memory_mb);
  }
  if (!rules_.counts_memory) return 0;
  if (rules_.def_mem_per_gpu > 0 && needs.gpus > 0) return rules_.def_mem_per_gpu * needs.gpus;
  if (rules_.def_mem_per_cpu > 0) return rules_.def_mem_per_cpu * cpus;
  return rules_.def_mem_per_node > 0 ? rules_.def_mem_per_node : all_memory;
}

std::vector<Resource> TaskLayout::on_nodes(Count nodes, const NodeNeeds& needs) const {
  Resource node{
      .type = "node", .count = nodes, .exclusive = takes_whole_nodes(), .with = resources_of(needs)};
  add_gres(node.with, tasks_.gres);
  return {std::move(node)};
}

std::optional<std::vector<Resource>> TaskLayout::in_slots(const NodeTraits& node) const {
  const std::int64_t tasks = tasks_on(1);
  if (nodes() || takes_whole_nodes() || tasks_.mem || tasks_.mincpus > 0 || tasks_.overcommit ||
      !tasks_.gres.empty() || gpus_on_every_node() > 0 || total_gpus_ % tasks != 0)
    return std::nullopt;
  // Tasks of one CPU share a core.
  const std::int64_t together =
      total_gpus_ + tasks_.gpus_per_task == 0 && tasks_.cpus_per_task <= 1 && !tasks_.cpus_are_cores
          ? std::min(threads_used(node), tasks)
          : 1;
  return {{{.type = "slot",
            .count = {divide_up(tasks, together)},
            .with = resources_of(needs_of(together, total_gpus_ / tasks, node))}}};
}

void ask_for_tasks(ResourceRequest& request, TaskRequest tasks, std::optional<Count> nodes) {
  tasks.names_nodes = nodes.has_value();
  const bool is_range = nodes && nodes->min < nodes->max;
  tasks.min_nodes = is_range ? nodes->min : 0;
  tasks.max_nodes = is_range ? nodes->max : 0;
  request.tasks = std::move(tasks);
  request.resources = {{.type = "node", .count = nodes.value_or(Count{})}};
  const TaskLayout layout(request, {});
  const Count count = layout.nodes().value_or(Count{});
  request.resources = layout.in_slots({}).value_or(layout.on_nodes(count, layout.even_share(count.min, {})));
}

}  // namespace tutti
