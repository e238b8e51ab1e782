#include "broker/clusters/suitability.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/sbatch_options.hpp"

namespace tutti::broker {
namespace {

bool has_reported(const Cluster& cluster) { return !cluster.inventory.backend.empty(); }

// An agent of version 0.3 ran sbatch scripts, if not exactly. It would ignore these keys of a job file.
bool needs_newer_agent(const PartSpec& part, const Launch& launch) {
  const ResourceRequest& request = part.request;
  const bool is_sbatch_script = request.tasks && !request.tasks->cpus_are_cores;
  return !launch.arguments.empty() || !launch.extra_options.empty() ||
         (!is_sbatch_script && (!request.gpu_types.empty() || !request.licenses.empty() || request.threads_per_core > 0));
}

std::string slurm_list_of(const Amounts& amounts, const std::string& gpu_type) {
  std::vector<std::string> entries;
  for (const auto& [name, amount] : amounts)
    entries.push_back(fmt::format("{}{}:{}", name, name == "gpu" && !gpu_type.empty() ? ':' + gpu_type : "", amount));
  return fmt::to_string(fmt::join(entries, ","));
}

}  // namespace

std::optional<std::string> refusal_of(const Cluster& cluster, const PartSpec& part) {
  if (!has_reported(cluster)) return std::nullopt;
  const peer::Inventory& inventory = cluster.inventory;
  if (inventory.named_only && part.clusters.empty()) return "takes only parts that name it";
  const Launch& launch = part.launch_on(cluster.name);
  for (const auto& [name, value] : launch.extra_options) {
    if (std::ranges::count(inventory.extra_options, name) == 0) return fmt::format("does not list --{} in its extra-options", name);
  }
  if (!inventory.fits_tasks && needs_newer_agent(part, launch))
    return "has an agent that is too old for types of GPU, licences, threads or a script's arguments";
  return std::nullopt;
}

std::vector<std::string> features_lacking(const Cluster& cluster, const PartSpec& part) {
  std::vector<std::string> lacking;
  if (!has_reported(cluster) || part.launch_on(cluster.name).script.empty()) return lacking;
  for (const auto& [backend, name] : part.features) {
    if (backend != cluster.inventory.backend) lacking.push_back(name);
  }
  if (!cluster.inventory.fits_tasks && part.request.tasks) lacking.emplace_back("agent that gives a script exactly what it asks for");
  return lacking;
}

Launch for_released_agent(Launch launch, const ResourceRequest& request) {
  Variables& options = launch.sbatch_options;
  std::erase_if(options, [](const auto& option) { return !is_released_sbatch_option(option.first); });
  if (!request.tasks || request.tasks->cpus_are_cores) return launch;

  const TaskRequest& tasks = *request.tasks;
  const std::string gpu_type = request.gpu_types.empty() ? "" : request.gpu_types.front();
  const auto set = [&](const char* name, const std::string& value) {
    if (!value.empty() && value != "0") options[name] = value;
  };
  if (!gpu_type.empty() || tasks.gres.size() > tasks.gres.count("gpu")) set("gres", slurm_list_of(tasks.gres, gpu_type));
  set("licenses", slurm_list_of(request.licenses, ""));
  set("hint", tasks.hint);
  set("mem", std::to_string(tasks.mem.value_or(0)));
  set("ntasks-per-core", std::to_string(tasks.ntasks_per_core));
  set("ntasks-per-socket", std::to_string(tasks.ntasks_per_socket));
  set("threads-per-core", std::to_string(request.threads_per_core));
  if (tasks.overcommit) options["overcommit"];
  return launch;
}

}  // namespace tutti::broker
