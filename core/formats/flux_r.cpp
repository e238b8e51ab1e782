#include "core/formats/flux_r.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/formats/cluster_size_limit.hpp"
#include "core/formats/json.hpp"
#include "core/formats/suggestion.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::vector<NodeSpec> read_ranks(const Value& r_lite, ClusterSizeLimit& size_limit) {
  std::vector<NodeSpec> nodes;
  for (const auto& entry : r_lite.as_list()) {
    const Value& children = entry.at("children");
    NodeSpec node{.cores = idset_in(children, "core"), .gpus = idset_in(children, "gpu")};
    const auto ranks = parsed(entry.at("rank"), parse_idset);
    at_place(entry.place(), [&] {
      size_limit.add_nodes(ranks.size());
      size_limit.add_text(ranks.size(), node.cores.size() + node.gpus.size());
    });
    for (const auto rank : ranks) nodes.emplace_back(node).rank = rank;
  }
  if (!std::ranges::is_sorted(nodes, {}, &NodeSpec::rank)) std::ranges::sort(nodes, {}, &NodeSpec::rank);
  if (const auto repeat = std::ranges::adjacent_find(nodes, {}, &NodeSpec::rank); repeat != nodes.end()) {
    r_lite.fail(fmt::format("rank {} is in more than one entry of 'R_lite'", repeat->rank));
  }
  return nodes;
}

void name_ranks(const Value& nodelist, std::vector<NodeSpec>& nodes) {
  const auto lists = nodelist.is_scalar() ? std::span(&nodelist, 1) : nodelist.as_list();
  std::size_t count = 0;
  for (const auto& list : lists) count += parsed(list, count_hosts);
  if (count != nodes.size()) {
    nodelist.fail(fmt::format("'nodelist' names {} hosts, but 'R_lite' has {} ranks", count, nodes.size()));
  }
  auto node = nodes.begin();
  for (const auto& list : lists) {
    for (auto& host : expand_hostlist(list.text)) (node++)->host = std::move(host);
  }
}

void add_rank_properties(const Value& properties, std::vector<NodeSpec>& nodes,
                         ClusterSizeLimit& size_limit) {
  for (const auto& property : properties.as_map()) {
    for (const auto [first, last] : parsed(property, parse_id_ranges)) {
      const std::span holders(std::ranges::lower_bound(nodes, first, {}, &NodeSpec::rank),
                              std::ranges::upper_bound(nodes, last, {}, &NodeSpec::rank));
      at_place(property.place(), [&] { size_limit.add_properties(holders.size(), {&property.key, 1}); });
      for (auto& node : holders) node.properties.push_back(property.key);
    }
  }
}

// R writes 0 for a time that is not set. A fraction is dropped, so the resources never outlast their end.
Time execution_time(const Value& execution, std::string_view key, Time unset) {
  const auto* value = execution.find(key);
  const double seconds = value != nullptr ? value->as_number() : 0;
  if (seconds < 0) value->fail(fmt::format("'{}' must not be negative", key));
  if (seconds == 0) return unset;
  return seconds > static_cast<double>(longest_span.count())
             ? never
             : Time{Seconds{static_cast<std::int64_t>(seconds)}};
}

ClusterSpec cluster_in_r(const Value& document) {
  if (const auto* version = document.find("version"); version != nullptr && version->as_integer() != 1) {
    version->fail(fmt::format("this is version {} of R, and only version 1 can be read", version->text));
  }
  const Value& execution = document.at("execution");
  ClusterSizeLimit size_limit;
  ClusterSpec cluster{.nodes = read_ranks(execution.at("R_lite"), size_limit),
                      .lifetime = {execution_time(execution, "starttime", Time{}),
                                   execution_time(execution, "expiration", never)}};
  if (cluster.lifetime.start >= cluster.lifetime.end)
    execution.fail("'expiration' must be after 'starttime'");
  name_ranks(execution.at("nodelist"), cluster.nodes);
  if (const auto* properties = execution.find("properties"))
    add_rank_properties(*properties, cluster.nodes, size_limit);
  return cluster;
}

// R may have extensions, so an unknown key is ignored unless it looks like a misspelling of a key that is
// absent. The first letter must match: "gpus" is taken for "gpu", but "tpu" is another resource.
void refuse_misspelt_keys(const Value& map, std::span<const std::string_view> keys) {
  for (const auto& member : map.as_map()) {
    const auto meant = nearest_name(member.key, keys);
    if (!meant || *meant == member.key || map.find(*meant) != nullptr) continue;
    if (!lower_case(trimmed(member.key)).starts_with(meant->front())) continue;
    member.fail(fmt::format("unknown key {} in {}; did you mean '{}'?", excerpt(member.key), excerpt(map.key),
                            *meant));
  }
}

void check_children(const Value& children) {
  refuse_misspelt_keys(children, word_list("core", "gpu"));
  const bool only_gpus = children.items.size() == 1 && children.find("gpu") != nullptr;
  if (children.find("core") == nullptr && !only_gpus) {
    children.fail(R"('children' has no 'core'; give the ids of each rank's cores, as in "core": "0-31")");
  }
}

}  // namespace

ClusterSpec read_flux_r(std::string_view json) { return cluster_in_r(load_json(json, "R")); }

ClusterSpec read_flux_r_file(std::string_view json, std::string_view origin) {
  const Value document = load_json(json, origin);
  auto cluster = cluster_in_r(document);
  const Value& execution = document.at("execution");
  refuse_misspelt_keys(execution, word_list("properties", "starttime", "expiration"));
  for (const auto& entry : execution.at("R_lite").items) check_children(entry.at("children"));
  return cluster;
}

std::string write_flux_r(const ClusterSpec& cluster) {
  std::map<std::int64_t, const NodeSpec*> by_rank;
  for (const auto& node : cluster.nodes) by_rank[node.rank] = &node;

  std::vector<std::string> hosts;
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::int64_t>> alike;
  std::map<std::string_view, std::vector<std::int64_t>> holders;
  for (const auto& [rank, node] : by_rank) {
    hosts.push_back(node->host);
    alike[{node->cores, node->gpus}].push_back(rank);
    for (const auto& property : node->properties) holders[property].push_back(rank);
  }

  std::map<std::int64_t, std::string> entries;
  for (const auto& [children, ranks] : alike) {
    const auto gpus = children.second.empty() ? "" : R"(,"gpu":)" + json_string(children.second);
    entries[ranks.front()] = fmt::format(R"({{"rank":"{}","children":{{"core":{}{}}}}})", to_idset(ranks),
                                         json_string(children.first), gpus);
  }
  std::string r_lite;
  for (const auto& [rank, entry] : entries) r_lite.append(r_lite.empty() ? "" : ",").append(entry);

  std::string properties;
  for (const auto& [property, ranks] : holders) {
    properties += fmt::format(R"({}{}:"{}")", properties.empty() ? R"(,"properties":{)" : ",",
                              json_string(property), to_idset(ranks));
  }
  if (!properties.empty()) properties += '}';

  const auto seconds = [](Time time) { return time >= never ? 0 : time.time_since_epoch().count(); };
  return fmt::format(
      R"({{"version":1,"execution":{{"R_lite":[{}],"nodelist":[{}]{},"starttime":{},"expiration":{}}}}})",
      r_lite, hosts.empty() ? "" : json_string(to_hostlist(hosts)), properties,
      seconds(cluster.lifetime.start), seconds(cluster.lifetime.end));
}

}  // namespace tutti
