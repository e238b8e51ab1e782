#include "agent/ledger/site_fitting.hpp"

#include <algorithm>

#include "core/match/compiled_request.hpp"
#include "core/match/task_fitting.hpp"

namespace tutti::agent {
namespace {

AllocationRules allocation_rules_for(const BookingCalendar& calendar, const LedgerSettings& settings,
                                     const std::string& name) {
  if (const auto& rules = calendar.site().rules) return rules->allocation_rules(name);
  const auto& partitions = calendar.matcher().graph().partitions();
  const auto is_exclusive = [&](const PartitionSpec& partition) { return partition.exclusive; };
  const auto named = std::ranges::find(partitions, name, &PartitionSpec::name);
  // A part that names no partition may get the nodes of any.
  const bool exclusive = named != partitions.end()
                             ? named->exclusive
                             : !partitions.empty() && std::ranges::all_of(partitions, is_exclusive);
  return {.shares_nodes = !settings.whole_nodes, .exclusive = exclusive};
}

// A batch system cannot be told how many cores to take from each node. So a part that asks for cores can
// share a node with other jobs only as tasks on one node, and only if those get less than all of its memory.
std::optional<Demand> on_one_shared_node(const Matcher& matcher, const AllocationRules& rules,
                                         const Demand& demand) {
  const bool gets_all_memory = rules.counts_memory && rules.def_mem_per_cpu + rules.def_mem_per_node == 0;
  if (!demand.cores_per_task || !rules.shares_nodes || gets_all_memory) return std::nullopt;
  const MinimumSize size = minimum_size_of(demand.request);
  const std::int64_t each = *demand.cores_per_task;
  if (size.cores > most_units_in_node || size.gpus > most_units_in_node || each > size.cores)
    return std::nullopt;

  matcher.budget().spend(match::steps_to_copy(demand.request));
  Demand shared = demand;
  ask_for_tasks(shared.request,
                {.cpus_are_cores = true,
                 .ntasks = size.cores / std::max<std::int64_t>(each, 1),
                 .cpus_per_task = each,
                 .gpus = size.gpus},
                Count{1});
  const bool fitted = !match::fit_tasks(matcher.graph(), rules, shared, matcher.budget());
  if (!fitted || shared.shares_nodes != true || matcher.unsatisfiable({&shared, 1})) return std::nullopt;
  return shared;
}

}  // namespace

std::optional<Shortfall> fit_to_site(const BookingCalendar& calendar, const LedgerSettings& settings,
                                     std::vector<Demand>& demands) {
  const Matcher& matcher = calendar.matcher();
  std::vector<std::pair<Demand*, Demand>> before_sharing;
  for (std::size_t index = 0; index < demands.size(); ++index) {
    Demand& demand = demands[index];
    if (demand.shares_nodes || (!demand.request.tasks && !settings.whole_nodes)) continue;
    const AllocationRules rules = allocation_rules_for(calendar, settings, demand.request.partition);
    if (demand.request.tasks) {
      if (auto lack = match::fit_tasks(matcher.graph(), rules, demand, matcher.budget()))
        return Shortfall{.demand = index, .text = *std::move(lack)};
      continue;
    }
    demand.shares_nodes = false;
    if (auto shared = on_one_shared_node(matcher, rules, demand))
      before_sharing.emplace_back(&demand, std::exchange(demand, *std::move(shared)));
  }
  // The job's parts may fit together only if some of them are spread over nodes.
  if (demands.size() > 1 && !before_sharing.empty() && matcher.unsatisfiable(demands)) {
    for (auto& [demand, before] : before_sharing) *demand = std::move(before);
  }
  return std::nullopt;
}

}  // namespace tutti::agent
