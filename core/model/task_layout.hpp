// Works out what a TaskRequest takes on each of its nodes, as Slurm's select/cons_tres does.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/model/request.hpp"

namespace tutti {

// What a site gives a job beyond what it asks for. Each number is 0 where the site does not set it.
struct AllocationRules {
  bool shares_nodes = true;    // the agent can book the rest of a node for other jobs
  bool spreads_tasks = false;  // the batch system may put more of a job's tasks on one node than on another
  bool exclusive = false;      // every job gets whole nodes
  bool counts_memory = false;  // a job that names no memory gets a default, or else all of a node's
  std::int64_t def_mem_per_cpu = 0;
  std::int64_t def_mem_per_node = 0;
  std::int64_t def_mem_per_gpu = 0;
  std::int64_t def_cpus_per_gpu = 0;
  std::int64_t max_mem_per_cpu = 0;  // a job that asks for more is given more CPUs
  bool one_task_per_core = false;
  bool allows_core_spec = false;
};

// A kind of node, as far as it changes what tasks take. The default stands for a node that is not known yet.
struct NodeTraits {
  std::int64_t cores = 0;
  std::int64_t threads_per_core = 1;
  std::int64_t sockets = 0;  // 0 if unknown
  std::int64_t gpus = 0;
  std::int64_t memory_mb = 0;
};

// What a job takes of one node.
struct NodeNeeds {
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_mb = 0;

  bool operator==(const NodeNeeds&) const = default;
};

class TaskLayout {
 public:
  // The request must have `tasks`, and must outlive this object.
  TaskLayout(const ResourceRequest& request, const AllocationRules& rules);

  [[nodiscard]] bool takes_whole_nodes() const;
  // Whether it matters where in a node the cores are, so that counting them does not tell if the job fits.
  [[nodiscard]] bool depends_on_sockets() const;
  // A newer Slurm then gives CPUs for every task, where an older one gives them for one.
  [[nodiscard]] bool overcommits_with_gres() const;

  // The number of nodes, if the request fixes it. Otherwise the job takes as few as hold it, up to
  // most_nodes().
  [[nodiscard]] std::optional<Count> nodes() const;
  [[nodiscard]] std::int64_t most_nodes() const;
  // From a range, Slurm gives as many nodes as it can, unless the job's GPUs are counted over all its nodes.
  [[nodiscard]] bool takes_fewest_nodes() const;

  // Whether such a node has the sockets and the CPUs to be one of that many.
  [[nodiscard]] bool fits_node(std::int64_t nodes, const NodeTraits& node) const;
  // What each of that many nodes has to give if the tasks are spread evenly.
  [[nodiscard]] NodeNeeds even_share(std::int64_t nodes, const NodeTraits& node) const;
  // What one of them has to give if the others get one task and one GPU each, as Slurm may arrange it.
  [[nodiscard]] NodeNeeds largest_share(std::int64_t nodes, const NodeTraits& node) const;
  // The cores and GPUs of all those nodes together.
  [[nodiscard]] Size size(std::int64_t nodes, const NodeTraits& node) const;

  // A request for nodes that each give `needs` and the generic resources.
  [[nodiscard]] std::vector<Resource> on_nodes(Count nodes, const NodeNeeds& needs) const;
  // A request for a slot for each task, on any nodes. Nothing if the job needs anything for each node.
  [[nodiscard]] std::optional<std::vector<Resource>> in_slots(const NodeTraits& node) const;

 private:
  [[nodiscard]] std::int64_t tasks_on(std::int64_t nodes) const;
  [[nodiscard]] std::int64_t gpus_on_every_node() const;
  [[nodiscard]] std::int64_t specialized_cores() const;
  [[nodiscard]] std::int64_t threads_used(const NodeTraits& node) const;
  [[nodiscard]] NodeNeeds needs_of(std::int64_t tasks, std::int64_t gpus, const NodeTraits& node) const;
  [[nodiscard]] std::int64_t cpus_for_memory() const;
  [[nodiscard]] std::int64_t cores_for(std::int64_t tasks, std::int64_t gpus, const NodeTraits& node) const;
  [[nodiscard]] std::int64_t memory_for(const NodeNeeds& needs, const NodeTraits& node) const;

  const ResourceRequest& request_;
  const TaskRequest& tasks_;
  AllocationRules rules_;
  std::int64_t total_gpus_;  // 0 unless the job's GPUs are counted over all its nodes
};

// Makes `request` ask for these tasks, on that many nodes if `nodes` is given. Its resources become what the
// tasks would take of nodes of any size with one thread to a core. That is all that an agent of version 0.3
// reads, and what is shown before a cluster is chosen.
void ask_for_tasks(ResourceRequest& request, TaskRequest tasks, std::optional<Count> nodes = {});

}  // namespace tutti
