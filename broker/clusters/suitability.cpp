#include "broker/clusters/suitability.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/model/sbatch_options.hpp"

namespace tutti::broker {
namespace {

bool has_reported(const Cluster& cluster) { return !cluster.inventory.backend.empty(); }

// An agent of version 0.3 ran sbatch scripts, if not exactly. It would ignore these keys of a job file.
bool needs_newer_agent(const PartSpec& part, const Launch& launch) {
  const ResourceRequest& request = part.request;
  return !launch.arguments.empty() || !launch.extra_options.empty() ||
         (!request.is_in_sbatch_terms() &&
          (!request.gpu_types.empty() || !request.licenses.empty() || request.threads_per_core > 0));
}

std::optional<std::string> refusal_of_streams(const peer::Inventory& inventory, const PartSpec& part,
                                              const Launch& launch) {
  if (part.files.empty() && !part.uses_services && !launch.is_allocation && !launch.takes_input)
    return std::nullopt;
  if (!inventory.streams) return "has an agent that is too old for files, services, alloc and --stdin";
  if (!part.files.empty() && !inventory.streams->scratch)
    return "has no scratch in its agent's file, which inputs, outputs and keep need";
  if (part.uses_services && !inventory.streams->allows_services())
    return "does not have relay = true in its agent's file, which a job with serves needs";
  // Whoever names the cluster of an allocation may have another way in, such as ssh.
  if ((launch.takes_input || (launch.is_allocation && part.clusters.empty())) &&
      !inventory.streams->interactive)
    return "does not have interactive = true in its agent's file, which exec and --stdin need";
  return std::nullopt;
}

bool may_go_to(const Cluster& cluster, const PartSpec& part) {
  return cluster.enrolled && has_reported(cluster) && !refusal_of(cluster, part) &&
         (part.clusters.empty() || std::ranges::count(part.clusters, cluster.name) > 0);
}

std::string slurm_list_of(const Amounts& amounts, const std::string& gpu_type) {
  std::vector<std::string> entries;
  for (const auto& [name, amount] : amounts)
    entries.push_back(
        fmt::format("{}{}:{}", name, name == "gpu" && !gpu_type.empty() ? ':' + gpu_type : "", amount));
  return fmt::to_string(fmt::join(entries, ","));
}

}  // namespace

std::optional<std::string> refusal_of(const Cluster& cluster, const PartSpec& part) {
  if (!has_reported(cluster)) return std::nullopt;
  const peer::Inventory& inventory = cluster.inventory;
  if (inventory.named_only && part.clusters.empty()) return "takes only parts that name it";
  const Launch& launch = part.launch_on(cluster.name);
  for (const auto& [name, value] : launch.extra_options) {
    if (std::ranges::count(inventory.extra_options, name) == 0)
      return fmt::format("does not list --{} in its extra-options", name);
  }
  if (!launch.image.empty() && !inventory.runs_containers)
    return "runs no containers, so give `image` under per-cluster for the clusters that do";
  if (launch.image.empty() && inventory.runs_containers && !inventory.has_default_image)
    return "runs containers and has no default image, so the part needs an `image`";
  if (!inventory.granted && !part.reservation_on(cluster.name).empty())
    return "does not have holds = \"granted\", which a part that names a reservation needs";
  if (!inventory.fits_tasks && needs_newer_agent(part, launch))
    return "has an agent that is too old for types of GPU, licences, threads or a script's arguments";
  return refusal_of_streams(inventory, part, launch);
}

std::string named_only_hint(const Federation& federation, const JobSpec& spec) {
  if (std::ranges::none_of(spec.parts, [](const PartSpec& part) { return part.clusters.empty(); })) return "";
  std::vector<std::string_view> names;
  for (const auto& [name, cluster] : federation.clusters()) {
    if (cluster.enrolled && cluster.inventory.named_only) names.push_back(name);
  }
  return names.empty()
             ? ""
             : fmt::format("; only a part that names it can use cluster {}", fmt::join(names, " or "));
}

std::vector<std::string> features_lacking(const Cluster& cluster, const PartSpec& part) {
  std::vector<std::string> lacking;
  if (!has_reported(cluster) || part.launch_on(cluster.name).script.empty()) return lacking;
  for (const auto& [backend, name, is_command] : part.features) {
    if (backend != cluster.inventory.backend) lacking.push_back(name);
  }
  if (!cluster.inventory.fits_tasks && part.request.tasks)
    lacking.emplace_back(
        "agent of version 0.4 or later; an older one may give a script more nodes or other CPUs than it asks "
        "for, and sets none of PBS's variables");
  return lacking;
}

bool lacks_a_command(const Cluster& cluster, const PartSpec& part) {
  const auto is_lacking = [&](const BackendFeature& feature) {
    return feature.is_command && feature.backend != cluster.inventory.backend;
  };
  return std::ranges::any_of(part.features, is_lacking) && !part.launch_on(cluster.name).script.empty();
}

bool has_choice_of_commands(const Federation& federation, const PartSpec& part) {
  if (std::ranges::none_of(part.features, &BackendFeature::is_command)) return false;
  std::array<bool, 2> seen{};
  for (const auto& [name, cluster] : federation.clusters()) {
    if (may_go_to(cluster, part)) seen[lacks_a_command(cluster, part) ? 1 : 0] = true;
  }
  return seen[0] && seen[1];
}

std::vector<std::string> notes_on_clusters(const Federation& federation, const JobSpec& spec,
                                           bool keeps_to_commands) {
  constexpr std::size_t most_notes = 8;
  constexpr std::size_t most_named = 3;
  std::vector<std::string> notes;
  for (const PartSpec& part : spec.parts) {
    if (part.launch.script.empty() || notes.size() >= most_notes) continue;
    const bool narrowed = keeps_to_commands && has_choice_of_commands(federation, part);
    std::map<std::vector<std::string>, std::vector<std::string_view>> clusters_by_lack;
    for (const auto& [name, cluster] : federation.clusters()) {
      if (may_go_to(cluster, part) && !(narrowed && lacks_a_command(cluster, part)))
        clusters_by_lack[features_lacking(cluster, part)].push_back(name);
    }
    for (const auto& [lacking, names] : clusters_by_lack) {
      if (lacking.empty()) continue;
      const std::size_t named = std::min(names.size(), most_named);
      notes.push_back(fmt::format("part {} {} on cluster {}{}, which has no {}", part.name,
                                  clusters_by_lack.size() == 1 ? "will run" : "may run",
                                  fmt::join(std::span(names).first(named), " or "),
                                  named < names.size() ? " or another" : "", fmt::join(lacking, " and no ")));
    }
  }
  return notes;
}

Launch for_released_agent(Launch launch, const ResourceRequest& request) {
  Variables& options = launch.sbatch_options;
  std::erase_if(options, [](const auto& option) { return !is_released_sbatch_option(option.first); });
  if (!request.is_in_sbatch_terms()) return launch;

  const TaskRequest& tasks = *request.tasks;
  const std::string gpu_type = request.gpu_types.empty() ? "" : request.gpu_types.front();
  const auto set = [&](const char* name, const std::string& value) {
    if (!value.empty() && value != "0") options[name] = value;
  };
  if (!gpu_type.empty() || tasks.gres.size() > tasks.gres.count("gpu"))
    set("gres", slurm_list_of(tasks.gres, gpu_type));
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
