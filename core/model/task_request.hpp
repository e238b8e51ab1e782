// What a batch script asks for, in sbatch's terms: tasks, CPUs, and amounts for each node, task or GPU.
//
// How many cores and nodes that takes depends on the cluster, so each agent works it out for its own; see
// task_layout.hpp. A Slurm site is then given these same options.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/fields.hpp"

namespace tutti {

// How much of each named thing, such as a licence or a generic resource.
using Amounts = std::map<std::string, std::int64_t>;

// Returns 0 for a name that is not there.
inline std::int64_t amount_of(const Amounts& amounts, const std::string& name) {
  const auto found = amounts.find(name);
  return found == amounts.end() ? 0 : found->second;
}

// Whom a job shares its nodes with, as --exclusive says it.
enum class Exclusive { no, node, user, mcs, topo };
constexpr auto words(Exclusive) { return word_list("no", "node", "user", "mcs", "topo"); }

// Each count has the meaning of the sbatch option of its name, and is 0 if it was not given.
struct TaskRequest {
  bool names_nodes = false;       // the first of the request's resources is the number of nodes asked for
  bool cpus_are_cores = false;    // as in a job file and in Flux; Slurm's CPUs are hardware threads
  bool wants_all_memory = false;  // of whole nodes, unless it names an amount or the site has a limit
  std::int64_t min_cores = 0;     // physical, on each node
  std::int64_t min_nodes = 0;     // these two are set if that number was given as a range
  std::int64_t max_nodes = 0;
  std::int64_t ntasks = 0;
  std::int64_t ntasks_per_node = 0;
  std::int64_t ntasks_per_socket = 0;
  std::int64_t ntasks_per_core = 0;
  std::int64_t ntasks_per_gpu = 0;
  std::int64_t cpus_per_task = 0;
  std::int64_t cpus_per_gpu = 0;
  std::int64_t mincpus = 0;
  std::int64_t sockets_per_node = 0;
  std::int64_t cores_per_socket = 0;
  std::int64_t gpus = 0;
  std::int64_t gpus_per_node = 0;
  std::int64_t gpus_per_socket = 0;
  std::int64_t gpus_per_task = 0;
  // On each node, by lower-case name: "gpu", "shard", "nvme", or with a type "nvme:fast". The type of a GPU
  // or of a shard of one is in ResourceRequest::gpu_types.
  Amounts gres;
  std::optional<std::int64_t> mem;  // in MB, like the next two; 0 asks for all of a node's memory
  std::int64_t mem_per_cpu = 0;
  std::int64_t mem_per_gpu = 0;
  std::optional<std::int64_t> core_spec;
  Exclusive exclusive = Exclusive::no;
  bool overcommit = false;
  std::string hint;

  [[nodiscard]] bool names_memory() const { return mem || mem_per_cpu > 0 || mem_per_gpu > 0; }

  bool operator==(const TaskRequest&) const = default;
  TUTTI_FIELDS(names_nodes, cpus_are_cores, wants_all_memory, min_cores, min_nodes, max_nodes, ntasks,
               ntasks_per_node, ntasks_per_socket, ntasks_per_core, ntasks_per_gpu, cpus_per_task,
               cpus_per_gpu, mincpus, sockets_per_node, cores_per_socket, gpus, gpus_per_node,
               gpus_per_socket, gpus_per_task, gres, mem, mem_per_cpu, mem_per_gpu, core_spec, exclusive,
               overcommit, hint)
};

// The limits keep any product of two counts, or of a count and an amount of memory, from wrapping.
inline constexpr std::int64_t largest_task_count = 10'000'000;
inline constexpr std::int64_t largest_memory_mb = std::int64_t{1} << 32;

// The counts of a TaskRequest, by the names of sbatch's options.
struct TaskCount {
  std::string_view option;
  std::int64_t TaskRequest::* member;
};
inline constexpr auto task_counts = std::to_array<TaskCount>({
    {"ntasks", &TaskRequest::ntasks},
    {"ntasks-per-node", &TaskRequest::ntasks_per_node},
    {"ntasks-per-socket", &TaskRequest::ntasks_per_socket},
    {"ntasks-per-core", &TaskRequest::ntasks_per_core},
    {"ntasks-per-gpu", &TaskRequest::ntasks_per_gpu},
    {"cpus-per-task", &TaskRequest::cpus_per_task},
    {"cpus-per-gpu", &TaskRequest::cpus_per_gpu},
    {"mincpus", &TaskRequest::mincpus},
    {"sockets-per-node", &TaskRequest::sockets_per_node},
    {"cores-per-socket", &TaskRequest::cores_per_socket},
});
// These options may have a GPU's type before the count.
inline constexpr auto gpu_counts = std::to_array<TaskCount>({
    {"gpus", &TaskRequest::gpus},
    {"gpus-per-node", &TaskRequest::gpus_per_node},
    {"gpus-per-socket", &TaskRequest::gpus_per_socket},
    {"gpus-per-task", &TaskRequest::gpus_per_task},
});

// Shards and MPS are shares of one GPU.
inline bool is_share_of_a_gpu(std::string_view gres) { return gres == "shard" || gres == "mps"; }

// The matcher's own types, which no generic resource can be called.
inline bool is_reserved_resource_name(std::string_view name) {
  return name == "node" || name == "socket" || name == "core" || name == "memory" || name == "slot";
}

}  // namespace tutti
