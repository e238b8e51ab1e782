#include "agent/backends/slurm/job_share.hpp"

#include <algorithm>

#include "agent/backends/slurm/fields.hpp"
#include "core/formats/gres.hpp"
#include "core/formats/quantities.hpp"
#include "core/match/topology.hpp"

namespace tutti::agent {
namespace {

// Without slurmdbd, a job's allocation leaves out its generic resources, so its request is read for those.
void add_gres_use(PartialUse& use, std::string_view request, std::int64_t times) {
  for (const Gres& gres : parse_gres(request)) {
    if (gres.name == "cpu") continue;
    // Nothing says which GPU a job's shards are of, so the job counts for a whole one.
    if (is_share_of_a_gpu(gres.name)) {
      use.amounts["gpu"] += 1;
      use.exact = false;
      continue;
    }
    const std::int64_t amount = gres.count > largest_amount / times ? largest_amount : gres.count * times;
    for (const std::string& name :
         {gres.name_and_type(), gres.name == "gpu" ? gres.name_and_type() : gres.name})
      use.amounts[name] = std::max(use.amounts[name], amount);
  }
}

}  // namespace

std::optional<PartialUse> share_of_each_node(const SlurmJob& job, bool counts_memory) {
  std::string pairs = job.tres;
  std::ranges::replace(pairs, ',', ' ');
  const SlurmRecord tres(pairs);
  const std::int64_t nodes = tres.number("node").value_or(0);
  const std::int64_t cpus = tres.number("cpu").value_or(0);
  if (nodes < 1 || cpus < nodes || (counts_memory && !tres.number("mem"))) return std::nullopt;

  PartialUse use{.cpus = cpus - (nodes - 1), .exact = nodes == 1 && job.gres_per_socket.empty()};
  if (counts_memory) use.amounts["memory"] = parse_memory_mb(tres["mem"]);
  add_gres_use(use, job.gres_per_node, 1);
  add_gres_use(use, job.gres_per_job, 1);
  add_gres_use(use, job.gres_per_task, std::max<std::int64_t>(job.tasks - (nodes - 1), 1));
  add_gres_use(use, job.gres_per_socket, use.cpus);
  return use;
}

PartialUse use_of_licenses(const Amounts& licenses) {
  PartialUse use;
  for (const auto& [name, count] : licenses) use.amounts[std::string(match::license_prefix) + name] = count;
  return use;
}

}  // namespace tutti::agent
