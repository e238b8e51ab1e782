#include "core/formats/flux_config.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/formats/cluster_size_limit.hpp"
#include "core/formats/file.hpp"
#include "core/formats/flux_r.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti {
namespace {

// Gathers the [[resource.config]] entries, each of which adds resources to the hosts that it names. Hosts are
// ranked in the order in which they first appear.
class ResourceConfig {
 public:
  void add_entry(const Value& entry) {
    allow_keys(entry, {"hosts", "cores", "gpus", "properties"});
    const auto cores = idset_in(entry, "cores");
    const auto gpus = idset_in(entry, "gpus");
    const auto* listed = entry.find("properties");
    const auto properties = listed != nullptr ? listed->as_texts() : std::vector<std::string>{};

    const Value& hosts = entry.at("hosts");
    const auto count = parsed(hosts, count_hosts);
    at_place(hosts.place(), [&] {
      ClusterSizeLimit().add_nodes(count);
      size_limit_.add_hosts(count);
      size_limit_.add_text(count, cores.size() + gpus.size());
      size_limit_.add_properties(count, properties);
      for (const auto& host : expand_hostlist(hosts.text)) {
        NodeSpec& node = node_named(host);
        unite(node.cores, cores);
        unite(node.gpus, gpus);
        node.properties.insert(node.properties.end(), properties.begin(), properties.end());
      }
    });
  }

  ClusterSpec finish() && { return {std::move(nodes_)}; }

 private:
  static void unite(std::string& ids, const std::string& more) {
    if (more.empty() || more == ids) return;
    if (ids.empty()) {
      ids = more;
      return;
    }
    for (const auto range : parse_id_ranges(std::exchange(ids, {}) + "," + more)) append_id_range(ids, range);
  }

  NodeSpec& node_named(const std::string& host) {
    const auto [position, is_new] = positions_.try_emplace(host, nodes_.size());
    if (!is_new) return nodes_[position->second];
    size_limit_.add_nodes(1);
    return nodes_.emplace_back(NodeSpec{.host = host, .rank = std::ssize(nodes_)});
  }

  ClusterSizeLimit size_limit_;
  std::vector<NodeSpec> nodes_;
  std::unordered_map<std::string, std::size_t> positions_;
};

// A system instance ranks its hosts as [bootstrap] lists them.
void rank_as_bootstrapped(const Value& hosts, ClusterSpec& cluster) {
  ClusterSizeLimit size_limit;
  std::unordered_map<std::string, std::int64_t> ranks;
  for (const auto& entry : hosts.as_list()) {
    const Value& list = entry.is_map() ? entry.at("host") : entry;
    const auto count = parsed(list, count_hosts);
    at_place(list.place(), [&] { size_limit.add_hosts(count); });
    for (auto& host : expand_hostlist(list.text)) ranks.try_emplace(std::move(host), std::ssize(ranks));
  }
  for (auto& node : cluster.nodes) node.rank = ranks.try_emplace(node.host, std::ssize(ranks)).first->second;
}

void drop_excluded(const Value& exclude, ClusterSpec& cluster) {
  if (exclude.as_text().find_first_not_of("0123456789,-[] ") == std::string::npos) {
    const auto ranks = parsed(exclude, parse_idset);
    std::erase_if(cluster.nodes,
                  [&](const NodeSpec& node) { return std::ranges::binary_search(ranks, node.rank); });
    return;
  }
  auto hosts = parsed(exclude, expand_hostlist);
  std::ranges::sort(hosts);
  std::erase_if(cluster.nodes,
                [&](const NodeSpec& node) { return std::ranges::binary_search(hosts, node.host); });
}

}  // namespace

ClusterSpec read_flux_config(const Value& document) {
  const Value& resource = document.at("resource");
  ClusterSpec cluster;
  if (const auto* entries = resource.find("config")) {
    ResourceConfig config;
    for (const auto& entry : entries->as_list()) config.add_entry(entry);
    cluster = std::move(config).finish();
    const auto* bootstrap = document.find("bootstrap");
    if (const auto* hosts = bootstrap != nullptr ? bootstrap->find("hosts") : nullptr)
      rank_as_bootstrapped(*hosts, cluster);
  } else if (const auto* path = resource.find("path")) {
    const auto file = as_path(*path);
    cluster = read_flux_r_file(at_place(path->place(), [&] { return read_file(file, 16 * mebibyte); }),
                               file.string());
  } else {
    resource.fail("[resource] lists no hosts: add [[resource.config]] entries, or the 'path' of an R file");
  }
  if (const auto* exclude = resource.find("exclude")) drop_excluded(*exclude, cluster);
  return cluster;
}

}  // namespace tutti
