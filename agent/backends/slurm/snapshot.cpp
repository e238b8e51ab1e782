// The half of SlurmSnapshot that describes the cluster: nodes, partitions, topology and rules. load.cpp
// works out what occupies it.
#include "agent/backends/slurm/snapshot.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_set>

#include "agent/backends/slurm/reservation_access.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

std::set<std::string> groups_among(const std::set<std::string>& names, const Account& account) {
  std::set<std::string> member_of;
  for (const std::string& name : names) {
    const std::optional<gid_t> id = find_group(name);
    // A group that this host does not know may be known to the controller, so the account may be in it.
    if (!id || std::ranges::count(account.groups, *id) > 0) member_of.insert(name);
  }
  return member_of;
}

}  // namespace

void SlurmSnapshot::update_cluster(Time now) {
  number_nodes();
  update_partitions();
  update_topology();
  for (const auto& [name, total] : licenses) {
    cluster_.licenses[lower_case(name)] = total;
    spelling_.learn(name);
  }
  update_rules();
  std::map<std::string, Time> since;
  for (const SlurmNode* node : ranked_) {
    if (node->state != SlurmNode::State::powering_up) continue;
    since[node->spec.host] = powering_up_since_.try_emplace(node->spec.host, now).first->second;
  }
  powering_up_since_ = std::move(since);
}

void SlurmSnapshot::number_nodes() {
  std::unordered_set<std::string> offered;
  for (const SlurmPartition& partition : partitions) {
    for (std::string& host : expand_hostlist(partition.hosts)) offered.insert(std::move(host));
  }
  ranked_.clear();
  ranks_.clear();
  cleaned_.clear();
  cluster_ = {};
  spelling_ = {};
  for (const SlurmNode& node : nodes) {
    if (!offered.contains(node.spec.host)) continue;
    cluster_.nodes.emplace_back(node.spec).rank = ranks_[node.spec.host] = std::ssize(ranked_);
    ranked_.push_back(&node);
    spelling_.learn(node.gres);
  }
  if (ranked_.empty()) throw SiteError("Slurm shows no node in any partition");
}

// A node offers as many cores as the most generous of its partitions lets a job have.
void SlurmSnapshot::update_partitions() {
  const bool qos_may_widen = accounting && accounting->any_qos_has_flag("PartitionMaxNodes");
  std::vector<std::int64_t> cores(ranked_.size());
  std::ranges::transform(ranked_, cores.begin(), &SlurmNode::cores);
  std::vector<std::int64_t> usable(ranked_.size());
  for (SlurmPartition& partition : partitions) {
    const std::vector<std::int64_t> ranks = rank_list(partition.hosts);
    partition.cpus_per_core = ranks.empty() ? 1 : most_units_in_node;
    partition.cpus_per_node = 0;
    for (const std::int64_t rank : ranks) {
      const std::int64_t threads = ranked_[rank]->cpus_per_core;
      const std::int64_t cpus =
          std::min(cores[rank] * threads, partition.max_cpus_per_node.value_or(largest_amount));
      usable[rank] = std::max(usable[rank], cpus / threads);
      partition.cpus_per_core = std::min(partition.cpus_per_core, threads);
      partition.cpus_per_node = std::max(partition.cpus_per_node, cpus);
    }
    cluster_.partitions.push_back(
        {partition.name, to_idset(ranks), forever, qos_may_widen ? std::nullopt : partition.max_nodes});
  }
  for (NodeSpec& node : cluster_.nodes) {
    if (usable[node.rank] < cores[node.rank])
      node.cores = first_ids(std::max<std::int64_t>(usable[node.rank], 1));
  }
}

// A job of one node needs only to be in some group.
void SlurmSnapshot::update_topology() {
  leaf_ranks_.clear();
  for (const std::string& hosts : leaf_switches) {
    if (std::string ranks = ranks_of(hosts); !ranks.empty()) leaf_ranks_.push_back(std::move(ranks));
  }
  levels_.clear();
  std::vector<std::int64_t> connected;
  for (const auto& [most, groups] : topology) {
    TopologyLevel level{most};
    for (const std::string& hosts : groups) {
      const std::vector<std::int64_t> ranks = rank_list(hosts);
      if (ranks.size() == ranked_.size() && levels_.empty()) return;
      if (!ranks.empty()) level.groups.push_back(to_idset(ranks));
      connected.insert(connected.end(), ranks.begin(), ranks.end());
    }
    levels_.push_back(std::move(level));
  }
  if (!connected.empty()) levels_.insert(levels_.begin(), {1, {to_idset(connected)}});
}

void SlurmSnapshot::update_rules() {
  SlurmPolicy policy{config, partitions, accounting, {}, settings_.foresee_limits};
  std::set<std::string> named;
  for (const SlurmPartition& partition : partitions)
    named.insert(partition.allow_groups.begin(), partition.allow_groups.end());
  policy.reservations = access_to_reservations();
  for (const auto& [name, access] : policy.reservations)
    named.insert(access.groups.begin(), access.groups.end());
  for (const std::string& name : settings_.accounts) {
    const std::optional<Account> account = named.empty() ? std::nullopt : find_account(name);
    if (account) policy.groups[name] = groups_among(named, *account);
  }
  if (!rules_ || rules_->policy() != policy) rules_ = std::make_shared<const SlurmRules>(std::move(policy));
}

std::map<std::string, SlurmAccess> SlurmSnapshot::access_to_reservations() const {
  std::map<std::string, SlurmAccess> access;
  if (settings_.granted.empty()) return access;
  for (const SlurmReservation& reservation : reservations) {
    if (!is_made_by_tutti(reservation.name)) access[reservation.name] = reservation.access;
  }
  return access;
}

bool SlurmSnapshot::has_new_grants() const {
  return rules_->policy().reservations != access_to_reservations();
}

std::optional<std::string> SlurmSnapshot::why_not_offered(const SlurmReservation& reservation) const {
  const SlurmPolicy& policy = rules_->policy();
  const auto may_use = [&](const std::string& user) {
    // Without associations, a job may still name an account that the reservation admits.
    return policy.accounting && reservation.access.qos.empty()
               ? account_with_access(policy, reservation.access, user, {}, "").has_value()
               : admits_user(policy, reservation.access, user);
  };
  const auto matches = [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), reservation.name.c_str(), 0) == 0;
  };
  if (is_made_by_tutti(reservation.name)) return "is another agent's";
  if (std::ranges::none_of(settings_.granted, matches)) return "is not among the agent's reservations";
  if (std::ranges::none_of(settings_.accounts, may_use)) return "is for other users or accounts";
  if (reservation.floats) return "has no fixed time";
  std::int64_t cores = 0;
  for (const std::int64_t rank : rank_list(reservation.hosts)) cores += ranked_[rank]->cores;
  if (cores == 0) return "has no nodes";
  if (reservation.cores > 0 && reservation.cores < cores) return "has only some cores of its nodes";
  return std::nullopt;
}

std::vector<std::int64_t> SlurmSnapshot::rank_list(const std::string& hosts) const {
  std::vector<std::int64_t> ranks;
  for (const std::string& host : expand_hostlist(hosts)) {
    if (const auto found = ranks_.find(host); found != ranks_.end()) ranks.push_back(found->second);
  }
  return ranks;
}

std::string SlurmSnapshot::ranks_of(const std::string& hosts) const {
  return hosts.empty() ? "" : to_idset(rank_list(hosts));
}

std::int64_t SlurmSnapshot::cpus_per_core(const std::string& hosts) const {
  const std::vector<std::int64_t> ranks = rank_list(hosts);
  const auto threads = [this](std::int64_t rank) { return ranked_[rank]->cpus_per_core; };
  return ranks.empty() ? 1 : threads(std::ranges::min(ranks, {}, threads));
}

// Where a node has several types, Slurm must be told which of them the ledger booked, or it might give the
// job those that another has booked. A placeholder has no nodes yet, and takes the first type that its
// partition has.
std::string SlurmSnapshot::gpu_type_for(const BookedPart& part) const {
  const std::vector<std::string>& wanted = part.demand.request.gpu_types;
  std::set<std::string> booked;
  bool mixed = false;
  for (const NodeShare& share : part.grant.shares) {
    const auto gpus = std::ranges::find(share.units, "gpu", &GrantedUnits::type);
    if (gpus == share.units.end()) continue;
    for (const std::int64_t rank : rank_list(share.hosts)) {
      mixed |= ranked_[rank]->spec.gpu_types.size() > 1;
      for (const std::int64_t id : parse_idset(gpus->ids)) booked.insert(ranked_[rank]->spec.type_of_gpu(id));
    }
  }
  if (booked.size() == 1 && (mixed || !wanted.empty())) return *booked.begin();

  const SlurmPartition* partition = rules_->partition(part.demand.request.partition);
  const bool placed = !part.grant.hosts.empty() || partition == nullptr;
  const std::vector<std::int64_t> ranks = rank_list(placed ? part.grant.hosts : partition->hosts);
  const ResourceTotals totals = totals_of(part);
  for (const std::string& type : wanted) {
    const auto has_enough = [&](std::int64_t rank) {
      return std::ranges::any_of(ranked_[rank]->spec.gpu_types, [&](const GpuGroup& gpus) {
        return gpus.type == type && (totals.nodes == 0 || gpus.count >= totals.gpus / totals.nodes);
      });
    };
    if (placed ? std::ranges::all_of(ranks, has_enough) : std::ranges::any_of(ranks, has_enough)) return type;
  }
  return {};
}

// A default for each node is given to every job that shares the node, and with no default a job takes all of
// a node's memory. In both cases parts could not share a node as they were booked.
std::int64_t SlurmSnapshot::memory_share(const BatchSubmission& submission,
                                         const SlurmPartition& partition) const {
  const bool has_own = partition.default_mem_per_cpu || partition.default_mem_per_node;
  const auto per_cpu = has_own ? partition.default_mem_per_cpu : config.default_mem_per_cpu;
  const ResourceTotals& totals = submission.totals;
  std::int64_t share =
      per_cpu.value_or(partition.max_mem_per_cpu.value_or(config.max_mem_per_cpu.value_or(largest_amount)));
  bool default_fits = !submission.shares_nodes;
  for (const std::int64_t rank : rank_list(submission.part.grant.hosts)) {
    const SlurmNode& node = *ranked_[rank];
    const std::int64_t memory =
        std::min(node.spec.memory_mb,
                 partition.max_mem_per_node.value_or(config.max_mem_per_node.value_or(largest_amount)));
    share = std::min(share, memory / std::max<std::int64_t>(node.cores * node.cpus_per_core, 1));
    default_fits &= per_cpu.value_or(0) * totals.each(totals.cores) * node.cpus_per_core <= memory;
  }
  return !config.allocates_memory || default_fits ? 0 : share;
}

}  // namespace tutti::agent
