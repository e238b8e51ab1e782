#include "agent/backends/slurm/partial_reservation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/backends/slurm/fields.hpp"
#include "agent/backends/slurm/sbatch.hpp"

namespace tutti::agent {
namespace {

// Before 25.11.2, a reservation could be given resources that were still in use. Slurm reserves only what it
// accounts for, and shards cannot be reserved apart from their GPU.
bool can_reserve(const SlurmConfig& config, const std::string& gres) {
  return config.is_at_least({25, 11, 2}) && lists(config.accounted_tres, "gres/" + gres) &&
         !is_share_of_a_gpu(gres.substr(0, gres.find(':')));
}

}  // namespace

std::optional<std::vector<std::string>> partial_reservation_settings(
    const SlurmSnapshot& slurm, std::span<const BookedPart* const> parts) {
  const BookedPart& first = *parts.front();
  const std::int64_t threads = slurm.cpus_per_core(first.grant.hosts);
  // No Slurm reserves memory. And where it hands out single threads, the site's jobs cannot be counted in
  // cores.
  const bool by_threads = threads > 1 && slurm.config.select_parameters.find("CR_CPU") != std::string::npos;
  if (slurm.config.allocates_memory || by_threads) return std::nullopt;

  std::int64_t cores = 0;
  Amounts gres;
  for (const BookedPart* part : parts) {
    const ResourceTotals totals = totals_of(part->demand.request);
    cores += totals.each(totals.cores);
    for (const auto& [name, amount] : gres_on_each_node(totals, slurm.gpu_type_for(*part)))
      gres[name] += amount;
    if (part->demand.request.partition != first.demand.request.partition) return std::nullopt;
  }
  std::string tres = fmt::format("TRESPerNode=cpu={}", cores);
  for (const auto& [name, amount] : gres) {
    if (!can_reserve(slurm.config, name)) return std::nullopt;
    tres += fmt::format(",gres/{}={}", slurm.spelling()(name), amount);
  }
  const std::vector counts(static_cast<std::size_t>(first.grant.size.nodes), cores);
  return std::vector{
      "PartitionName=" + first.demand.request.partition,
      slurm.config.is_at_least({23, 11}) ? tres : fmt::format("CoreCnt={}", fmt::join(counts, ","))};
}

}  // namespace tutti::agent
