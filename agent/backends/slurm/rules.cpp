#include "agent/backends/slurm/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/backends/slurm/fields.hpp"
#include "agent/backends/slurm/reservation_access.hpp"
#include "core/model/arithmetic.hpp"
#include "core/model/text.hpp"
#include "core/model/usage_timeline.hpp"

namespace tutti::agent {
namespace {

using Minutes = std::chrono::minutes;

std::int64_t on_each_node(const Tres& tres, const std::string& name) {
  const std::int64_t nodes = std::max<std::int64_t>(amount_of(tres, "node"), 1);
  return divide_up(amount_of(tres, name), nodes);
}

// An amount for a message, such as "8 CPUs".
std::string amount_in_words(std::int64_t amount, const std::string& tres) {
  if (tres == "mem") return fmt::format("{} MB of memory", amount);
  const std::string_view noun = tres == "cpu" ? "CPU" : tres == "gres/gpu" ? "GPU" : std::string_view(tres);
  return fmt::format("{} {}{}", amount, noun, amount == 1 ? "" : "s");
}

// The Reason that squeue would show, where that is regular, and otherwise the limit's name.
std::string slurm_name_of(const SlurmLimit& limit) {
  const std::string_view scope = limit.of_qos ? "QOS" : "Assoc";
  const std::string_view tres = limit.tres == "cpu" ? "Cpu" : limit.tres == "node" ? "Node" : "";
  if (limit.kind == SlurmLimitKind::max_wall_per_job)
    return fmt::format("{}MaxWallDurationPerJobLimit", scope);
  if (limit.kind == SlurmLimitKind::max_tres_per_job && !tres.empty())
    return fmt::format("{}Max{}PerJobLimit", scope, tres);
  if (limit.kind == SlurmLimitKind::group_tres && !tres.empty())
    return fmt::format("{}Grp{}Limit", scope, tres);
  return std::string(to_word(limit.kind));
}

bool is_shared_by_jobs(const SlurmLimit& limit) {
  return counts_jobs(limit.kind) || limit.kind == SlurmLimitKind::group_tres ||
         limit.kind == SlurmLimitKind::max_tres_per_user ||
         limit.kind == SlurmLimitKind::max_tres_per_account;
}

// Refuses only a job that would break the limit by itself, on an idle cluster.
void apply_limit(const SlurmLimit& limit, const Tres& tres, RuleVerdict& verdict) {
  const std::string by = fmt::format("{} ({})", limit.owner, slurm_name_of(limit));
  if (limit.kind == SlurmLimitKind::max_wall_per_job) return verdict.limit_time(Minutes{limit.amount}, by);
  if (!tres.contains(limit.tres) || limit.kind == SlurmLimitKind::group_tres_minutes) return;

  const bool per_node = limit.kind == SlurmLimitKind::max_tres_per_node;
  const std::int64_t wanted = per_node ? on_each_node(tres, limit.tres) : tres.at(limit.tres);
  const std::string needed = amount_in_words(wanted, limit.tres) + (per_node ? " on a node" : "");
  if (limit.kind == SlurmLimitKind::max_tres_minutes_per_job ||
      limit.kind == SlurmLimitKind::group_tres_run_minutes) {
    if (wanted > 0) verdict.limit_time(Minutes{limit.amount / wanted}, fmt::format("for {} {}", needed, by));
  } else if (limit.kind == SlurmLimitKind::min_tres_per_job) {
    // A job gets some memory without asking.
    if (wanted < limit.amount && limit.tres != "mem")
      verdict.refuse(fmt::format("needs {}, and {} takes no fewer than {}", needed, by, limit.amount), true);
  } else if (wanted > limit.amount) {
    verdict.refuse(fmt::format("needs {}, and {} allows {}", needed, by, limit.amount));
  }
}

}  // namespace

const SlurmPartition* SlurmRules::partition(const std::string& name) const {
  const auto found = std::ranges::find(policy_.partitions, name, &SlurmPartition::name);
  return found == policy_.partitions.end() ? nullptr : &*found;
}

// A whole node counts with all its hardware threads and GPUs. Nothing else is counted that the job does not
// name, so that no job is refused which Slurm would run.
SlurmJobShape SlurmRules::shape_of(const std::string& account, const Demand& demand, Size size) const {
  const ResourceTotals totals = totals_of(demand.request);
  const SlurmPartition* within = partition(demand.request.partition);
  const std::int64_t cpus = size.cores * (totals.whole && within != nullptr ? within->cpus_per_core : 1);
  return {account,
          demand.request.partition,
          policy_.foresee_limits ? demand.billing : std::nullopt,
          {{"job", 1},
           {"node", size.nodes},
           {"cpu", cpus},
           {"mem", !demand.request.tasks || demand.request.tasks->names_memory() ? totals.memory_mb : 0},
           {"gres/gpu", totals.gpus > 0 ? size.gpus : 0}}};
}

std::optional<std::string> SlurmRules::account_in_reservation(const std::string& account,
                                                              const Demand& demand,
                                                              const std::string& reservation) const {
  const auto access = policy_.reservations.find(reservation);
  if (access == policy_.reservations.end()) return std::nullopt;
  return account_with_access(policy_, access->second, account, demand.billing.value_or(Billing{}),
                             demand.request.partition);
}

RuleVerdict SlurmRules::check_part(const std::string& account, const Demand& demand, Size size) const {
  return check_job(shape_of(account, demand, size));
}

// Each part is a Slurm job, and all are submitted at once. Nodes are measured in CPUs here,
// since parts may share a node.
std::optional<std::string> SlurmRules::check_parts_together(const std::string& account,
                                                            std::span<const Demand> demands,
                                                            std::span<const Size> sizes) const {
  std::int64_t largest_node = 1;
  for (const SlurmPartition& within : policy_.partitions)
    largest_node = std::max(largest_node, within.cpus_per_node);

  std::map<std::string, std::pair<SlurmLimit, UsageTimeline>> uses;
  for (std::size_t index = 0; index < demands.size(); ++index) {
    SlurmJobShape job = shape_of(account, demands[index], sizes[index]);
    job.tres["node"] =
        totals_of(demands[index].request).whole ? job.tres["node"] * largest_node : job.tres["cpu"];
    for (const SlurmLimit& limit : limits_on(job)) {
      if (!is_shared_by_jobs(limit)) continue;
      UsageTimeline& use =
          uses.try_emplace(fmt::format("{}{}{}", limit.owner, to_word(limit.kind), limit.tres), limit,
                           UsageTimeline{})
              .first->second.second;
      use.add(counts_pending_jobs(limit.kind) ? Interval{Time{}, never} : demands[index].interval_at(Time{}),
              amount_of(job.tres, limit.tres));
    }
  }
  for (const auto& [name, entry] : uses) {
    const auto& [limit, use] = entry;
    const std::int64_t unit = limit.tres == "node" ? largest_node : 1;
    if (const Time when = use.first_above(limit.amount * unit, Time{}, never); when < never) {
      return fmt::format("needs {} at once with the job's other parts, and {} ({}) allows {}",
                         amount_in_words(divide_up(use.level_at(when), unit), limit.tres), limit.owner,
                         slurm_name_of(limit), limit.amount);
    }
  }
  return std::nullopt;
}

// A partition's own settings replace the cluster's. With no default for memory, the limit is the default.
AllocationRules SlurmRules::allocation_rules(const std::string& name) const {
  const SlurmPartition* within = partition(name);
  if (within == nullptr) return {.shares_nodes = false};
  const SlurmConfig& config = policy_.config;
  const auto selects = [&](std::string_view parameter) {
    return (config.select_parameters + within->select_parameters).find(parameter) != std::string::npos;
  };
  const auto or_else = [](std::int64_t own, std::int64_t usual) { return own > 0 ? own : usual; };
  const bool has_limit = within->max_mem_per_cpu || within->max_mem_per_node;
  const bool has_default = within->default_mem_per_cpu || within->default_mem_per_node;
  AllocationRules rules{
      .shares_nodes = !cores_on_exclusive_node(name) && !within->exclusive_user && !selects("CR_SOCKET"),
      .spreads_tasks = true,
      .exclusive = within->exclusive || config.allocates_whole_nodes,
      .counts_memory = config.allocates_memory,
      .def_mem_per_cpu = (has_default ? within->default_mem_per_cpu : config.default_mem_per_cpu).value_or(0),
      .def_mem_per_node =
          (has_default ? within->default_mem_per_node : config.default_mem_per_node).value_or(0),
      .def_mem_per_gpu = or_else(within->job_defaults.mem_per_gpu, config.job_defaults.mem_per_gpu),
      .def_cpus_per_gpu = or_else(within->job_defaults.cpus_per_gpu, config.job_defaults.cpus_per_gpu),
      .max_mem_per_cpu = (has_limit ? within->max_mem_per_cpu : config.max_mem_per_cpu).value_or(0),
      .one_task_per_core = selects("CR_ONE_TASK_PER_CORE"),
      .allows_core_spec = config.allows_core_spec};
  if (rules.def_mem_per_cpu + rules.def_mem_per_node == 0) {
    rules.def_mem_per_cpu = rules.max_mem_per_cpu;
    rules.def_mem_per_node = (has_limit ? within->max_mem_per_node : config.max_mem_per_node).value_or(0);
  }
  return rules;
}

// MaxCPUsPerNode is for all of a partition's jobs together, so it too makes a job need nodes to itself.
std::optional<std::int64_t> SlurmRules::cores_on_exclusive_node(const std::string& name) const {
  const SlurmPartition* within = partition(name);
  if (within == nullptr ||
      !(within->exclusive || policy_.config.allocates_whole_nodes || within->max_cpus_per_node))
    return std::nullopt;
  return std::max<std::int64_t>(within->cpus_per_node / within->cpus_per_core, 1);
}

RuleVerdict SlurmRules::check_job(const SlurmJobShape& job) const {
  RuleVerdict verdict;
  const SlurmPartition* within = partition(job.partition);
  if (within == nullptr) {
    verdict.refuse("needs a partition, since the site has no default; name one with `partition`");
    return verdict;
  }
  if (within->state != SlurmPartition::State::up) {
    verdict.closed = fmt::format("partition {} is in the state {}", within->name, within->state_name);
    verdict.stopped = within->state != SlurmPartition::State::draining;
  }
  check_access(job, *within, verdict);
  check_association(job, *within, verdict);
  check_partition_limits(job, *within, verdict);
  for (const SlurmLimit& limit : limits_on(job)) apply_limit(limit, job.tres, verdict);
  return verdict;
}

SlurmRules::ChargedTo SlurmRules::charged_to(const SlurmJobShape& job) const {
  if (!policy_.accounting || !job.billing) return {};
  const auto* association = policy_.accounting->association(job.user, job.billing->account, job.partition);
  if (association == nullptr) return {};
  return {association, job.billing->qos.empty() ? association->default_qos : lower_case(job.billing->qos)};
}

std::vector<SlurmLimit> SlurmRules::limits_on(const SlurmJobShape& job) const {
  const auto [association, qos] = charged_to(job);
  const SlurmPartition* within = partition(job.partition);
  if (association == nullptr || within == nullptr || !lists(policy_.config.enforced, "limits")) return {};
  return policy_.accounting->limits_on(*association, qos, within->qos);
}

void SlurmRules::check_access(const SlurmJobShape& job, const SlurmPartition& partition,
                              RuleVerdict& verdict) const {
  if (job.user == "root") return;
  if (partition.root_only)
    verdict.refuse(fmt::format("needs partition {}, which is for root only", partition.name));
  const auto groups = policy_.groups.find(job.user);
  const auto is_member = [&](const std::string& group) { return groups->second.contains(group); };
  if (groups != policy_.groups.end() && !partition.allow_groups.empty() &&
      std::ranges::none_of(partition.allow_groups, is_member)) {
    verdict.refuse(
        fmt::format("needs partition {}, and {} is in none of its AllowGroups", partition.name, job.user));
  }
}

void SlurmRules::check_association(const SlurmJobShape& job, const SlurmPartition& partition,
                                   RuleVerdict& verdict) const {
  if (!policy_.accounting || !job.billing) return;
  const ChargedTo charged = charged_to(job);
  if (charged.association == nullptr) {
    const std::string& named = job.billing->account;
    return verdict.refuse(
        fmt::format("needs an association, and in partition {} Slurm has none for {}{}; the site can add one "
                    "with sacctmgr",
                    partition.name, job.user, named.empty() ? "" : " with the account " + excerpt(named)));
  }
  const std::string& account = charged.association->account;
  const auto is_allowed = [&](const SlurmAssociation* above) {
    return lists(partition.allow_accounts, above->account);
  };
  if (lists(partition.deny_accounts, account) ||
      (!partition.allow_accounts.empty() && !is_allowed(charged.association) &&
       std::ranges::none_of(policy_.accounting->lineage_of(account), is_allowed))) {
    verdict.refuse(fmt::format("needs partition {}, whose AllowAccounts or DenyAccounts bar the account {}",
                               partition.name, account));
  }
  if (charged.qos.empty()) return;
  const std::vector<std::string>& own = charged.association->qos;
  const bool enforced = lists(policy_.config.enforced, "qos") && !own.empty() && job.user != "root";
  if (!policy_.accounting->knows_qos(charged.qos) || (enforced && !lists(own, charged.qos))) {
    verdict.refuse(fmt::format("needs QOS {}, and with the account {} {} may use {}", excerpt(charged.qos),
                               account, job.user, fmt::join(own, ", ")));
  }
  if (lists(partition.deny_qos, charged.qos) ||
      (!partition.allow_qos.empty() && !lists(partition.allow_qos, charged.qos))) {
    verdict.refuse(
        fmt::format("needs partition {}, whose AllowQos or DenyQos bar QOS {}", partition.name, charged.qos));
  }
}

void SlurmRules::check_partition_limits(const SlurmJobShape& job, const SlurmPartition& partition,
                                        RuleVerdict& verdict) const {
  const auto is_lifted = [&, qos = charged_to(job).qos](std::string_view flag) {
    return policy_.accounting && (policy_.accounting->qos_has_flag(qos, flag) ||
                                  policy_.accounting->qos_has_flag(partition.qos, flag));
  };
  if (!is_lifted("PartitionTimeLimit")) verdict.limit_time(partition.max_time, "partition " + partition.name);

  const std::int64_t nodes = amount_of(job.tres, "node");
  const auto refuse_nodes = [&](std::string_view bound, std::int64_t limit) {
    verdict.refuse(fmt::format("needs {}, and partition {} (PartitionNodeLimit) takes jobs of at {} {}",
                               amount_in_words(nodes, "node"), partition.name, bound, limit),
                   nodes < limit);
  };
  if (partition.max_nodes && nodes > *partition.max_nodes && !is_lifted("PartitionMaxNodes"))
    refuse_nodes("most", *partition.max_nodes);
  if (nodes < partition.min_nodes && !is_lifted("PartitionMinNodes"))
    refuse_nodes("least", partition.min_nodes);

  // Slurm meets a limit for each CPU by giving the job more CPUs, while the node has any.
  const bool has_own = partition.max_mem_per_node || partition.max_mem_per_cpu;
  const auto per_node = has_own ? partition.max_mem_per_node : policy_.config.max_mem_per_node;
  const auto per_cpu = has_own ? partition.max_mem_per_cpu : policy_.config.max_mem_per_cpu;
  const auto most = per_cpu ? *per_cpu * partition.cpus_per_node : per_node;
  if (const std::int64_t wanted = on_each_node(job.tres, "mem"); most && wanted > *most) {
    verdict.refuse(fmt::format("needs {} on a node, and partition {} ({}) allows {}",
                               amount_in_words(wanted, "mem"), partition.name,
                               per_cpu ? "MaxMemPerCPU" : "MaxMemPerNode", *most));
  }
}

std::optional<std::string> SlurmRules::refusal_to_extend(const SlurmJobShape& job,
                                                         const SlurmExtension& extension) const {
  const auto [more, limit, left] = extension;
  if (const RuleVerdict verdict = check_job(job); limit > verdict.longest) {
    return fmt::format("its time limit would be {}, and {} allows {}", to_text(limit), verdict.longest_by,
                       to_text(verdict.longest));
  }
  for (const SlurmLimit& budget : limits_on(job)) {
    std::int64_t added = 0;
    // Of wall time, Slurm shows only what has passed.
    if (budget.kind == SlurmLimitKind::group_wall) added = std::chrono::ceil<Minutes>(left).count();
    if (budget.kind == SlurmLimitKind::group_tres_minutes ||
        budget.kind == SlurmLimitKind::group_tres_run_minutes)
      added = std::chrono::ceil<Minutes>(more).count() * amount_of(job.tres, budget.tres);
    if (added > 0 && budget.used + added > budget.amount)
      return fmt::format("{} has too little left of its {}", budget.owner, to_word(budget.kind));
  }
  return std::nullopt;
}

bool SlurmRules::limits_memory(const SlurmJobShape& job) const {
  const SlurmPartition* within = partition(job.partition);
  return policy_.config.max_mem_per_node || policy_.config.max_mem_per_cpu ||
         (within != nullptr && (within->max_mem_per_node || within->max_mem_per_cpu)) ||
         std::ranges::count(limits_on(job), "mem", &SlurmLimit::tres) > 0;
}

}  // namespace tutti::agent
