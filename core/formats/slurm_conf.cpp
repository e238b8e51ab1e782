#include "core/formats/slurm_conf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/formats/cluster_size_limit.hpp"
#include "core/formats/gres.hpp"
#include "core/formats/quantities.hpp"
#include "core/formats/slurm_lines.hpp"
#include "core/formats/suggestion.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// The keys that Tutti reads on NodeName, NodeSet and PartitionName lines.
constexpr auto keys_read =
    word_list("cpus", "boards", "sockets", "socketsperboard", "corespersocket", "threadspercore",
              "realmemory", "gres", "features", "nodes", "maxtime", "maxnodes", "oversubscribe");

// Every key that Slurm allows on a NodeName line, in lower case.
constexpr auto node_keys = word_list(
    "bcastaddr", "boards", "corespeccount", "corespersocket", "cpubind", "cpus", "cpuspeclist", "feature",
    "features", "gres", "gresconf", "memspeclimit", "nodeaddr", "nodehostname", "nodename", "parameters",
    "port", "procs", "realmemory", "reason", "restrictedcorespergpu", "sockets", "socketsperboard", "state",
    "threadspercore", "tmpdisk", "topology", "tresweights", "weight");

// A key that is not close to any of these may be one of a newer Slurm. A misspelt one would leave the node
// with one core, or with no memory.
void refuse_misspelt_node_keys(const SlurmSettings& settings) {
  for (const auto& [key, value] : settings) {
    if (std::ranges::count(node_keys, key) > 0) continue;
    static const std::map<std::string, std::string> made_up{
        {"cores", "corespersocket"}, {"gpu", "gres"}, {"gpus", "gres"}, {"mem", "realmemory"}};
    std::string plain = made_up.contains(key) ? made_up.at(key) : key;
    std::erase_if(plain, [](char letter) { return letter == '_' || letter == '-'; });
    const auto ends_so = std::ranges::find_if(
        keys_read, [&](auto known) { return plain.size() > 3 && known.ends_with(plain); });
    const auto nearest = ends_so != keys_read.end() ? *ends_so : nearest_name(plain, node_keys);
    if (nearest)
      throw InputError(fmt::format("a node has no key {}; did you mean '{}'?", excerpt(key), *nearest));
  }
}

std::string_view setting(const SlurmSettings& settings, std::string_view key) {
  const auto found = settings.find(lower_case(key));
  return found == settings.end() ? "" : std::string_view(found->second);
}

// Returns 0 if the key is not set.
std::int64_t number_setting(const SlurmSettings& settings, std::string_view key, std::int64_t max) {
  const auto text = setting(settings, key);
  const auto number = text.empty() ? 0 : parse_digits(text);
  if (number && *number <= max) return *number;
  throw InputError(fmt::format("{} must be a whole number up to {}, but is {}", key, max, excerpt(text)));
}

bool sets_no_limit(std::string_view text) {
  const auto word = lower_case(text);
  return word.empty() || word == "unlimited" || word == "infinite" || word == "-1";
}

// The settings that Tutti reads, from the line or else from its defaults.
SlurmSettings over_defaults(SlurmSettings line, const SlurmSettings& defaults) {
  for (const auto& [alias, key] :
       {std::pair("procs", "cpus"), std::pair("feature", "features"), std::pair("shared", "oversubscribe")}) {
    if (line.contains(alias)) line[key] = line[alias];
  }
  const bool counts_sockets = line.contains("sockets") || line.contains("socketsperboard");
  SlurmSettings merged;
  for (const auto key : keys_read) {
    const auto& source =
        line.contains(key) || (counts_sockets && key.starts_with("sockets")) ? line : defaults;
    if (const auto found = source.find(key); found != source.end()) merged.insert(*found);
  }
  return merged;
}

struct Processors {
  std::int64_t sockets = 0;
  std::int64_t cores = 0;
};

// CPUs may count threads or cores, so it is used only where sockets and their cores are not both given.
Processors processors_of(const SlurmSettings& settings) {
  const auto number = [&](std::string_view key) {
    return number_setting(settings, key, 4 * most_units_in_node);
  };
  const auto boards = std::max<std::int64_t>(number("Boards"), 1);
  const auto sockets = number("SocketsPerBoard") > 0 ? boards * number("SocketsPerBoard") : number("Sockets");
  const auto per_socket = number("CoresPerSocket");
  const auto by_cpus = number("CPUs") / std::max<std::int64_t>(number("ThreadsPerCore"), 1);
  if (per_socket == 0) return {sockets, std::max(by_cpus, std::max(sockets, boards))};
  const auto counted = sockets > 0 ? sockets : std::max(by_cpus / per_socket, boards);
  return {counted, counted * per_socket};
}

// Where CPUs counts the cores, Slurm hands out whole cores as one CPU each.
std::int64_t threads_of(const SlurmSettings& settings, std::int64_t cores) {
  const auto cpus = number_setting(settings, "CPUs", 4 * most_units_in_node);
  return std::max<std::int64_t>(
      cpus > 0 ? cpus / cores : number_setting(settings, "ThreadsPerCore", 4 * most_units_in_node), 1);
}

NodeSpec node_of(const SlurmSettings& settings) {
  const auto [sockets, cores] = processors_of(settings);
  NodeSpec node{.sockets = sockets,
                .memory_mb = number_setting(settings, "RealMemory", largest_amount),
                .threads_per_core = threads_of(settings, cores)};
  set_gres(node, setting(settings, "Gres"));
  if (cores + std::ssize(parse_idset(node.gpus)) > most_units_in_node) {
    throw InputError(fmt::format("a node may have {} cores and GPUs at most", most_units_in_node));
  }
  node.cores = first_ids(cores);
  for (const auto feature : split(setting(settings, "Features"), ',')) {
    if (!trimmed(feature).empty()) node.properties.emplace_back(trimmed(feature));
  }
  return node;
}

class SlurmConfReader {
 public:
  void add_line(const std::string& kind, std::string_view line, const std::string& place) {
    if (std::ranges::find(keys_read, kind) != keys_read.end()) {
      throw InputError(
          fmt::format("{} belongs on a NodeName or PartitionName line; is a \\ missing from the line before?",
                      excerpt(line.substr(0, kind.size()))));
    }
    if (kind == "licenses") licenses_ = parse_licenses(parse_slurm_settings(line).at(kind));
    if (kind != "nodename" && kind != "partitionname" && kind != "nodeset") {
      if (kind.size() > 5 && nearest_name(kind, word_list("nodename")))
        throw InputError(fmt::format("there is no setting {}; did you mean NodeName?",
                                     excerpt(line.substr(0, kind.size()))));
      return;
    }
    const auto settings = parse_slurm_settings(line);
    const auto& name = settings.at(kind);
    if (name.empty())
      throw InputError(fmt::format("{} has no name after it", excerpt(line.substr(0, kind.size()))));
    if (name.find('=') != std::string::npos) {
      throw InputError(fmt::format(
          "{} is not a name; put quotes around one value only, and spaces between settings", excerpt(name)));
    }
    if (kind == "nodename") refuse_misspelt_node_keys(settings);
    auto& defaults = defaults_[kind];
    const auto merged = over_defaults(settings, defaults);
    for (const auto& [key, value] : merged) size_limit_.add_text(1, value.size());
    if (lower_case(name) == "default") {
      defaults = merged;
    } else if (kind == "nodename") {
      add_nodes(name, node_of(merged));
    } else if (kind == "nodeset") {
      node_sets_[name] = merged;
    } else {
      partitions_[name] = {merged, place};
    }
  }

  // Partitions may be written before their nodes.
  ClusterSpec finish() && {
    std::vector<PartitionSpec> partitions;
    partitions.reserve(partitions_.size());
    for (const auto& [name, partition] : partitions_) {
      partitions.push_back(at_place(partition.place, [&] { return partition_of(name, partition.settings); }));
    }
    return {
        .nodes = std::move(nodes_), .partitions = std::move(partitions), .licenses = std::move(licenses_)};
  }

 private:
  struct PartitionLine {
    SlurmSettings settings;
    std::string place;
  };

  void add_nodes(std::string_view hostlist, const NodeSpec& each) {
    const auto count = count_hosts(hostlist);
    size_limit_.add_nodes(count);
    size_limit_.add_properties(count, each.properties);
    for (const GpuGroup& gpus : each.gpu_types) size_limit_.add_text(count, gpus.type.size() + sizeof gpus);
    for (const auto& gres : each.gres) size_limit_.add_text(count, gres.first.size() + sizeof gres);
    for (auto& host : expand_hostlist(hostlist)) {
      const auto rank = std::ssize(nodes_);
      if (!ranks_.try_emplace(host, rank).second) {
        throw InputError(fmt::format("node {} is defined twice; keep one NodeName for it", excerpt(host)));
      }
      nodes_.push_back(each);
      nodes_.back().host = std::move(host);
      nodes_.back().rank = rank;
    }
  }

  PartitionSpec partition_of(const std::string& name, const SlurmSettings& settings) {
    std::vector<std::int64_t> ranks;
    add_members(settings, true, ranks);
    PartitionSpec partition{.name = name,
                            .ranks = to_idset(ranks),
                            .exclusive = lower_case(setting(settings, "OverSubscribe")) == "exclusive"};
    if (const auto time = setting(settings, "MaxTime"); !sets_no_limit(time)) {
      partition.max_duration = at_place("MaxTime", [&] { return parse_duration(time, BareNumber::minutes); });
    }
    if (!sets_no_limit(setting(settings, "MaxNodes")))
      partition.max_nodes = number_setting(settings, "MaxNodes", largest_id);
    return partition;
  }

  // Appends the ranks of the nodes in a partition or in a node set. A node set may also choose
  // nodes by feature. A name that no NodeName defines is ignored, because sites leave retired
  // nodes in their partitions.
  void add_members(const SlurmSettings& settings, bool is_partition, std::vector<std::int64_t>& ranks) {
    const auto hostlist = setting(settings, "Nodes");
    const auto feature = is_partition ? "" : setting(settings, "Features");
    const bool all = lower_case(hostlist) == "all";
    if (all || !feature.empty()) {
      size_limit_.add_text(nodes_.size(), 0);
      for (const auto& node : nodes_) {
        if (all || std::ranges::count(node.properties, feature) > 0) ranks.push_back(node.rank);
      }
    }
    size_limit_.add_hosts(count_hosts(hostlist));
    for (const auto& name : expand_hostlist(hostlist)) {
      if (const auto rank = ranks_.find(name); rank != ranks_.end()) ranks.push_back(rank->second);
      if (const auto set = node_sets_.find(name); is_partition && set != node_sets_.end())
        add_members(set->second, false, ranks);
    }
  }

  ClusterSizeLimit size_limit_;
  std::map<std::string, SlurmSettings> defaults_;  // by kind of line
  std::vector<NodeSpec> nodes_;
  Amounts licenses_;
  std::unordered_map<std::string, std::int64_t> ranks_;
  std::map<std::string, SlurmSettings> node_sets_;
  std::map<std::string, PartitionLine> partitions_;
};

}  // namespace

ClusterSpec read_slurm_conf(std::string_view text, const std::filesystem::path& path,
                            const IncludeReader& read_include) {
  SlurmConfReader cluster;
  each_slurm_line(text, path, read_include,
                  [&](const std::string& kind, std::string_view line, const std::string& place) {
                    cluster.add_line(kind, line, place);
                  });
  return std::move(cluster).finish();
}

}  // namespace tutti
