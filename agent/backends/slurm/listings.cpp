#include "agent/backends/slurm/listings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>
#include <set>

#include "agent/backends/slurm/fields.hpp"
#include "core/formats/gres.hpp"
#include "core/formats/quantities.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr std::size_t foreseen_repeats = 60;
constexpr auto squeue_fields =
    word_list("JobID", "State", "StartTime", "EndTime", "NodeList", "SchedNodes", "UserID", "Reservation",
              "Partition", "Reason", "WorkDir", "tres-alloc", "tres-per-node", "tres-per-job",
              "tres-per-task", "tres-per-socket", "NumTasks", "Licenses", "PriorityLong");

std::optional<Seconds> over_time_limit_in(std::string_view value) {
  if (value == "UNLIMITED") return forever;
  const auto minutes = leading_number(value);
  return minutes ? std::optional<Seconds>{std::chrono::minutes{*minutes}} : std::nullopt;
}

// In these fields Slurm also writes 0 for no limit.
std::optional<std::int64_t> memory_limit_in(std::string_view value) {
  const auto megabytes = leading_number(value);
  return megabytes > 0 ? megabytes : std::nullopt;
}

// A node that is being powered up or down does not respond, and is not out of service for that.
SlurmNode::State node_state_in(const std::vector<std::string_view>& flags) {
  using enum SlurmNode::State;
  const auto has = [&flags](auto... words) { return ((std::ranges::count(flags, words) > 0) || ...); };
  if (has("DOWN", "DRAIN", "FAIL", "FUTURE", "INVALID_REG")) return down;
  if (has("POWERING_UP", "POWER_UP")) return powering_up;
  if (has("POWERING_DOWN", "POWER_DOWN")) return powering_down;
  if (has("POWERED_DOWN")) return powered_down;
  return has("NOT_RESPONDING", "UNKNOWN") ? down : up;
}

SlurmJob::State job_state_in(std::string_view name) {
  using enum SlurmJob::State;
  constexpr auto known = std::to_array<std::pair<std::string_view, SlurmJob::State>>({
      {"PENDING", pending},
      {"RUNNING", running},
      {"CONFIGURING", allocated},
      {"SUSPENDED", allocated},
      {"STOPPED", allocated},
      {"RESIZING", allocated},
      {"SIGNALING", allocated},
      {"COMPLETING", completing},
      {"SPECIAL_EXIT", requeued},
      {"COMPLETED", completed},
      {"FAILED", failed},
      {"NODE_FAIL", node_failed},
  });
  for (const auto& [known_name, state] : known) {
    if (name == known_name) return state;
  }
  return name.ends_with("_HOLD") || name.starts_with("REQUEUE") ? requeued : ended;
}

SlurmPartition::State partition_state_in(std::string_view name) {
  using enum SlurmPartition::State;
  return name == "UP" ? up : name == "DRAIN" ? draining : stopped;
}

SlurmNode node_in(const SlurmRecord& record) {
  const std::int64_t sockets = record.number("Sockets").value_or(1);
  const std::int64_t cores = std::max<std::int64_t>(sockets * record.number("CoresPerSocket").value_or(1), 1);
  const std::int64_t cpus = record.number("CPUTot").value_or(cores);
  const std::vector<std::string_view> flags = split(record["State"], '+');

  SlurmNode node{.cpus_per_core = std::max<std::int64_t>(cpus / cores, 1),
                 .gres = std::string(record["Gres"]),
                 .has_owner = !record["Owner"].empty() || !record["MCS_label"].empty(),
                 .state = node_state_in(flags),
                 .completing = std::ranges::count(flags, "COMPLETING") > 0};
  node.cores = record.number("CPUEfctv").value_or(cpus) / node.cpus_per_core;
  node.spec = {.host = std::string(record["NodeName"]),
               .sockets = sockets,
               .cores = first_ids(node.cores),
               .memory_mb = std::max<std::int64_t>(
                   record.number("RealMemory").value_or(0) - record.number("MemSpecLimit").value_or(0), 0),
               .properties = record.list("AvailableFeatures"),
               .threads_per_core = node.cpus_per_core};
  set_gres(node.spec, node.gres);
  // LastBusyTime is also set when a job ends, and when slurmd registers.
  const Time last_busy = slurm_epoch(record["LastBusyTime"], {});
  if (!node.completing && last_busy > after(slurm_epoch(record["SlurmdStartTime"], never), Seconds{2}))
    node.idle_since = last_busy;
  return node;
}

SlurmJobDefaults job_defaults_in(std::string_view value) {
  std::string pairs(value);
  std::ranges::replace(pairs, ',', ' ');
  const SlurmRecord record(pairs);
  return {record.number("DefMemPerGPU").value_or(0), record.number("DefCpuPerGPU").value_or(0)};
}

std::vector<std::string> rule_in(const SlurmRecord& record, std::string_view key) {
  return record[key] == "ALL" ? std::vector<std::string>{} : record.list(key);
}

// The same time of day so many days later, across any change of the clocks. Also gives the day of the week.
std::pair<Time, int> days_later(Time time, int days) {
  std::tm local = local_fields(time);
  local.tm_mday += days;
  local.tm_isdst = -1;
  const Time later{Seconds{std::mktime(&local)}};
  return {later, local.tm_wday};
}

// Slurm shows only the next time of a reservation that repeats.
std::vector<Interval> occurrences_of(Interval next, const std::vector<std::string>& flags) {
  const bool weekly = lists(flags, "WEEKLY");
  const bool weekdays = lists(flags, "WEEKDAY");
  const bool weekends = lists(flags, "WEEKEND");
  const bool hourly = lists(flags, "HOURLY");
  std::vector<Interval> times{next};
  if (next.end >= never || !(hourly || weekly || weekdays || weekends || lists(flags, "DAILY"))) return times;
  for (int step = 1; times.size() < foreseen_repeats; ++step) {
    const int days = weekly ? 7 * step : step;
    const auto [start, day] = days_later(next.start, days);
    const bool on_weekend = day == 0 || day == 6;
    if (hourly) {
      times.push_back({next.start + std::chrono::hours{step}, next.end + std::chrono::hours{step}});
    } else if (weekdays == weekends || on_weekend == weekends) {
      times.push_back({start, days_later(next.end, days).first});
    }
  }
  return times;
}

// A job's nodes must all lie beneath one switch, so only the top switches restrict it.
std::vector<SlurmTopologyLevel> tree_levels(const std::vector<SlurmRecord>& switches) {
  std::set<std::string> children;
  for (const SlurmRecord& record : switches) {
    for (std::string& name : expand_hostlist(record["Switches"])) children.insert(std::move(name));
  }
  SlurmTopologyLevel level{most_nodes};
  for (const SlurmRecord& record : switches) {
    if (!children.contains(std::string(record["SwitchName"]))) level.groups.emplace_back(record["Nodes"]);
  }
  return {level};
}

}  // namespace

SlurmConfig read_slurm_config(std::string_view listing) {
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : split(listing, '\n')) {
    // Newer versions number their several scripts, as in Epilog[0].
    if (const auto equals = line.find('='); equals != std::string_view::npos)
      values.emplace(trimmed(line.substr(0, line.find_first_of("[="))),
                     unless_unset(trimmed(line.substr(equals + 1))));
  }
  const auto seconds = [&values](std::string_view key) {
    return Seconds{leading_number(values[key]).value_or(0)};
  };
  const std::string_view topology = values["TopologyPlugin"];
  return {.cluster = std::string(values["ClusterName"]),
          .version = std::string(values["SLURM_VERSION"]),
          .kill_wait = seconds("KillWait"),
          .over_time_limit = over_time_limit_in(values["OverTimeLimit"]).value_or(Seconds{0}),
          .resume_timeout = seconds("ResumeTimeout"),
          .suspend_timeout = seconds("SuspendTimeout"),
          .has_epilog = !values["Epilog"].empty() || !values["EpilogSlurmctld"].empty(),
          .has_topology = (topology.ends_with("tree") || topology.ends_with("block")) &&
                          !lists(comma_list(lower_case(values["TopologyParam"])), "topooptional"),
          .has_switches = topology.ends_with("tree"),
          .has_submit_plugin = !values["JobSubmitPlugins"].empty(),
          .max_mem_per_node = memory_limit_in(values["MaxMemPerNode"]),
          .max_mem_per_cpu = memory_limit_in(values["MaxMemPerCPU"]),
          .enforced = comma_list(values["AccountingStorageEnforce"]),
          .private_data = comma_list(values["PrivateData"]),
          .allocates_whole_nodes = values["SelectType"].ends_with("linear"),
          .allocates_memory = values["SelectTypeParameters"].find("MEMORY") != std::string_view::npos,
          .default_mem_per_cpu = memory_limit_in(values["DefMemPerCPU"]),
          .default_mem_per_node = memory_limit_in(values["DefMemPerNode"]),
          .select_parameters = std::string(values["SelectTypeParameters"]),
          .job_defaults = job_defaults_in(values["JobDefaults"]),
          .allows_core_spec = lower_case(values["AllowSpecResourcesUsage"]) == "yes",
          .accounted_tres = comma_list(lower_case(values["AccountingStorageTRES"]))};
}

bool SlurmConfig::is_at_least(std::initializer_list<std::int64_t> numbers) const {
  std::vector<std::int64_t> own;
  for (const std::string_view field : split(version, '.')) own.push_back(leading_number(field).value_or(0));
  return !std::ranges::lexicographical_compare(own, numbers);
}

// The reason for a drain is free text, and may hold a line that looks like a node. So a node that is listed
// twice is taken to be down.
std::vector<SlurmNode> read_slurm_nodes(std::string_view listing) {
  std::vector<SlurmNode> nodes;
  std::map<std::string_view, std::size_t> places;
  for (const SlurmRecord& record : slurm_records(listing, "NodeName")) {
    if (record["State"].empty()) continue;
    const auto [place, is_new] = places.emplace(record["NodeName"], nodes.size());
    if (is_new) nodes.push_back(node_in(record));
    if (!is_new) nodes[place->second].state = SlurmNode::State::down;
  }
  return nodes;
}

std::vector<SlurmPartition> read_slurm_partitions(std::string_view listing) {
  std::vector<SlurmPartition> partitions;
  for (const SlurmRecord& record : slurm_records(listing, "PartitionName")) {
    partitions.push_back(
        {.name = std::string(record["PartitionName"]),
         .hosts = std::string(record["Nodes"]),
         .state = partition_state_in(record["State"]),
         .state_name = std::string(record["State"]),
         .qos = std::string(record["QoS"]),
         .is_default = record["Default"] == "YES",
         .root_only = record["RootOnly"] == "YES",
         .max_time = record.number("MaxTime") ? parse_duration(record["MaxTime"]) : forever,
         .min_nodes = record.number("MinNodes").value_or(0),
         .max_nodes = record.number("MaxNodes"),
         .max_cpus_per_node = record.number("MaxCPUsPerNode"),
         .max_mem_per_node = memory_limit_in(record["MaxMemPerNode"]),
         .max_mem_per_cpu = memory_limit_in(record["MaxMemPerCPU"]),
         .over_time_limit = over_time_limit_in(record["OverTimeLimit"]),
         .resume_timeout = Seconds{record.number("ResumeTimeout").value_or(0)},
         .allow_groups = rule_in(record, "AllowGroups"),
         .allow_accounts = rule_in(record, "AllowAccounts"),
         .deny_accounts = rule_in(record, "DenyAccounts"),
         .allow_qos = rule_in(record, "AllowQos"),
         .deny_qos = rule_in(record, "DenyQos"),
         .exclusive = record["OverSubscribe"] == "EXCLUSIVE" || record["Exclusive"] == "NODE" ||
                      record["Exclusive"] == "TOPO" || record["ExclusiveTopo"] == "YES",
         .default_mem_per_cpu = memory_limit_in(record["DefMemPerCPU"]),
         .default_mem_per_node = memory_limit_in(record["DefMemPerNode"]),
         .exclusive_user = record["ExclusiveUser"] == "YES" || record["Exclusive"] == "USER",
         .select_parameters =
             std::string(record["SelectTypeParameters"] == "NONE" ? "" : record["SelectTypeParameters"]),
         .job_defaults = job_defaults_in(record["JobDefaults"])});
  }
  return partitions;
}

std::vector<SlurmReservation> read_slurm_reservations(std::string_view listing) {
  std::vector<SlurmReservation> reservations;
  for (const SlurmRecord& record : slurm_records(listing, "ReservationName")) {
    const std::vector<std::string> flags = record.list("Flags");
    const Interval next{slurm_epoch(record["StartTime"], {}), slurm_epoch(record["EndTime"], never)};
    reservations.push_back({std::string(record["ReservationName"]),
                            std::string(record["Nodes"]),
                            occurrences_of(next, flags),
                            lists(flags, "TIME_FLOAT"),
                            lists(flags, "OVERLAP"),
                            parse_licenses(record["Licenses"]),
                            std::string(record["PartitionName"]),
                            record.number("CoreCnt").value_or(0),
                            {record.list("Users"), record.list("Groups"), record.list("Accounts"),
                             record.list("QOS"), record.list("AllowedPartitions")}});
  }
  return reservations;
}

std::vector<SlurmTopologyLevel> read_slurm_topology(std::string_view listing) {
  if (const auto switches = slurm_records(listing, "SwitchName"); !switches.empty())
    return tree_levels(switches);
  std::map<std::int64_t, std::vector<std::string>> blocks;
  for (const std::string_view kind : {"BlockName", "AggregatedBlock"}) {
    for (const SlurmRecord& record : slurm_records(listing, kind)) {
      if (const auto size = record.number("BlockSize")) blocks[*size].emplace_back(record["Nodes"]);
    }
  }
  std::vector<SlurmTopologyLevel> levels;
  levels.reserve(blocks.size());
  for (auto& [size, groups] : blocks) levels.push_back({size, std::move(groups)});
  return levels;
}

std::vector<std::string> read_slurm_leaf_switches(std::string_view listing) {
  std::vector<std::string> leaves;
  for (const SlurmRecord& record : slurm_records(listing, "SwitchName")) {
    if (record["Switches"].empty()) leaves.emplace_back(record["Nodes"]);
  }
  return leaves;
}

// A remote licence is shared with other clusters, and this one's share is its total.
Amounts read_slurm_licenses(std::string_view listing) {
  Amounts licenses;
  for (const SlurmRecord& record : slurm_records(listing, "LicenseName"))
    licenses[std::string(record["LicenseName"])] = record.number("Total").value_or(0);
  return licenses;
}

std::string squeue_format(std::string_view terminator) {
  return fmt::format("{}:{}", fmt::join(squeue_fields, fmt::format(":{},", terminator)), terminator);
}

std::vector<SlurmJob> read_slurm_jobs(std::string_view listing, std::string_view terminator) {
  std::vector<SlurmJob> jobs;
  while (!trimmed(listing).empty()) {
    std::array<std::string_view, squeue_fields.size()> fields;
    for (std::string_view& field : fields) {
      const auto end = listing.find(terminator);
      if (end == std::string_view::npos)
        throw SiteError(fmt::format("cannot read this from squeue: {}", excerpt(listing)));
      field = unless_unset(trimmed(listing.substr(0, end)));
      listing.remove_prefix(end + terminator.size());
    }
    const auto& [id, state, start, end, hosts, planned_hosts, uid, reservation, partition, reason, workdir,
                 tres, per_node, per_job, per_task, per_socket, tasks, licenses, priority] = fields;
    const SlurmJob::State job_state = job_state_in(state);
    const bool pending = job_state == SlurmJob::State::pending;
    jobs.push_back({std::string(id),
                    job_state,
                    std::string(state),
                    {slurm_epoch(start, pending ? never : Time{}), slurm_epoch(end, never)},
                    std::string(pending ? planned_hosts : hosts),
                    static_cast<uid_t>(leading_number(uid).value_or(0)),
                    std::string(reservation),
                    std::string(partition),
                    std::string(reason),
                    std::string(workdir),
                    std::string(tres),
                    std::string(per_node),
                    std::string(per_job),
                    std::string(per_task),
                    std::string(per_socket),
                    leading_number(tasks).value_or(0),
                    std::string(licenses),
                    leading_number(priority).value_or(0)});
  }
  return jobs;
}

}  // namespace tutti::agent
