#include "core/match/grant_conversion.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti::match {
namespace {

std::vector<GrantedUnits> units_in(const ResourceGraph& graph, std::span<const NodeSlice> slices) {
  const UnitTree& unit_tree = graph.unit_tree_of(slices.front().node);
  std::vector<GrantedUnits> found;
  std::vector<std::int64_t> ids;
  for (const auto& [type, typed] : unit_tree.by_type) {
    if (graph.type(type).gpu_type) continue;
    ids.clear();
    std::int64_t amount = 0;
    for (const auto& slice : slices) {
      for (const Index unit : Word{slice.units.index, slice.units.bits & typed[slice.units.index]}) {
        ids.push_back(unit_tree.units[unit].id);
        amount += unit_tree.units[unit].size;
      }
    }
    if (!ids.empty()) found.push_back({graph.type(type).name, to_idset(ids), amount});
  }
  for (const auto& [node, units, pool] : slices) {
    if (pool.amount > 0) found.push_back({.type = graph.type(pool.type).name, .amount = pool.amount});
  }
  return found;
}

// The paths of the outer tree's vertices that are taken, leaving out any that lies beneath another.
std::vector<std::string> topmost_paths(const OuterTree& outer, std::span<const NodeSlice> slices) {
  std::vector<std::string> paths;
  Index covered = 0;
  for (const auto& slice : slices) {
    for (const Index unit : slice.units) {
      if (unit < covered) continue;
      paths.push_back(outer.paths[unit]);
      covered = outer.unit_tree.units[unit].end;
    }
  }
  return paths;
}

void add_subtree(std::vector<NodeSlice>& slices, Index node, Index unit, Index end) {
  for (Index word = word_of(unit); word < words_for(end); ++word) {
    slices.push_back({node, {word, mask_between(word, unit, end)}});
  }
}

std::optional<std::vector<Index>> nodes_of(const ResourceGraph& graph, const NodeShare& share) {
  const auto hosts = expand_hostlist(share.hosts);
  const auto ranks = parse_idset(share.ranks);
  std::vector<Index> nodes;
  for (const auto& host : hosts) {
    const auto named = graph.names().named(host);
    std::optional<Index> node;
    if (named.size() > 1 && ranks.size() == hosts.size()) node = graph.names().ranked(ranks[nodes.size()]);
    if (named.size() == 1) node = named.front();
    if (!node || graph.topology().nodes[*node].host != host) return std::nullopt;
    nodes.push_back(*node);
  }
  // If several of the share's hosts had one name and only one node has it now, the others are gone.
  std::ranges::sort(nodes);
  if (std::ranges::adjacent_find(nodes) != nodes.end()) return std::nullopt;
  return nodes;
}

bool add_units(const ResourceGraph& graph, Index node, const GrantedUnits& units,
               std::vector<NodeSlice>& slices) {
  const UnitTree& unit_tree = graph.unit_tree_of(node);
  const auto type = graph.find_type(units.type);
  if (!type) return false;
  if (units.ids.empty()) {
    slices.push_back({.node = node, .pool = {*type, units.amount}});
    return units.amount > 0 && units.amount <= amount_in(unit_tree.pools, *type);
  }
  const auto ids = parse_idset(units.ids);
  std::size_t found = 0;
  for (Index unit = 1; unit < unit_tree.units.size(); ++unit) {
    if (unit_tree.units[unit].type != type || !std::ranges::binary_search(ids, unit_tree.units[unit].id))
      continue;
    add_subtree(slices, node, unit, unit_tree.units[unit].end);
    ++found;
  }
  return found == ids.size();
}

bool add_share(const ResourceGraph& graph, const NodeShare& share, Bits& whole,
               std::vector<NodeSlice>& slices) {
  const auto nodes = nodes_of(graph, share);
  return nodes && std::ranges::all_of(*nodes, [&](Index node) {
           if (share.whole) whole.add(node);
           return std::ranges::all_of(
               share.units, [&](const GrantedUnits& units) { return add_units(graph, node, units, slices); });
         });
}

NodeSpec spec_of(const ResourceGraph& graph, std::span<const NodeSlice> slices) {
  NodeSpec spec;
  for (auto& units : units_in(graph, slices)) {
    if (units.type == "memory" && units.ids.empty()) spec.memory_mb = units.amount;
    if (units.type == "core") spec.cores = std::move(units.ids);
    if (units.type == "gpu") spec.gpus = std::move(units.ids);
  }
  return spec;
}

}  // namespace

Grant grant_of(const ResourceGraph& graph, const Allocation& allocation) {
  const auto& names = graph.names();
  Grant grant{.hosts = names.hostlist(allocation.whole), .ranks = names.ranks(allocation.whole)};
  for (const Word& nodes : allocation.whole) grant.size += graph.size_of(nodes);
  if (!allocation.whole.empty()) grant.shares.push_back({grant.hosts, grant.ranks, true});
  if (allocation.slices.empty()) return grant;

  // Nodes of one kind with the same slices go into the same NodeShare.
  struct Alike {
    std::span<const NodeSlice> slices;
    SparseBits nodes;
  };
  std::vector<Alike> groups;
  std::map<std::vector<Mask>, std::size_t> group_of;
  std::vector<Mask> key;
  Bits touched(graph.node_count(), allocation.whole);
  each_shared_node(allocation.slices, [&](Index node, std::span<const NodeSlice> slices) {
    const UnitTree& unit_tree = graph.unit_tree_of(node);
    for (const auto& slice : slices) {
      grant.size += {0, unit_tree.count_among(TypeId::core, slice.units),
                     unit_tree.count_among(TypeId::gpu, slice.units)};
    }
    if (node == graph.outer_index()) {
      grant.paths = topmost_paths(graph.topology().outer, slices);
      for (const auto& [outer, units, pool] : slices) {
        if (pool.amount > 0)
          grant.licenses[graph.type(pool.type).name.substr(license_prefix.size())] = pool.amount;
      }
      return;
    }
    touched.add(node);
    key = {graph.kind_of(node)};
    for (const auto& [same_node, units, pool] : slices)
      key.insert(key.end(),
                 {units.index, units.bits, static_cast<Mask>(pool.type), static_cast<Mask>(pool.amount)});
    const auto [group, is_new] = group_of.try_emplace(key, groups.size());
    if (is_new) groups.push_back({slices});
    append(groups[group->second].nodes, node);
  });
  for (const auto& [slices, nodes] : groups) {
    grant.shares.push_back({names.hostlist(nodes), names.ranks(nodes), false, units_in(graph, slices)});
  }
  const SparseBits all = touched.sparse();
  grant.hosts = names.hostlist(all);
  grant.ranks = names.ranks(all);
  grant.size.nodes = touched.count();
  return grant;
}

std::optional<Allocation> allocation_of(const ResourceGraph& graph, const Grant& grant) {
  Bits whole(graph.node_count());
  std::vector<NodeSlice> slices;
  try {
    for (const auto& share : grant.shares) {
      if (!add_share(graph, share, whole, slices)) return std::nullopt;
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  const OuterTree& outer = graph.topology().outer;
  for (const auto& path : grant.paths) {
    const auto found = std::ranges::find(outer.paths.begin() + 1, outer.paths.end(), path);
    if (found == outer.paths.end()) return std::nullopt;
    const auto unit = static_cast<Index>(found - outer.paths.begin());
    add_subtree(slices, graph.outer_index(), unit, outer.unit_tree.units[unit].end);
  }
  for (const auto& [name, count] : grant.licenses) {
    if (!add_units(graph, graph.outer_index(), {.type = std::string(license_prefix) + name, .amount = count},
                   slices))
      return std::nullopt;
  }
  std::erase_if(slices, [&](const NodeSlice& slice) {
    return slice.node != graph.outer_index() && whole.has(slice.node);
  });
  sort_and_merge(slices);
  return Allocation{whole.sparse(), std::move(slices)};
}

ClusterSpec cluster_of(const ResourceGraph& graph, const Allocation& allocation) {
  std::map<Index, NodeSpec> specs;
  std::map<Index, NodeSpec> whole_of_kind;
  for (const Word& nodes : allocation.whole) {
    for (const Index node : nodes) {
      const auto [whole, is_new] = whole_of_kind.try_emplace(graph.kind_of(node));
      if (is_new) {
        std::vector<NodeSlice> slices;
        add_subtree(slices, node, 0, graph.unit_tree_of(node).units.front().end);
        for (const Pool& pool : graph.unit_tree_of(node).pools)
          slices.push_back({.node = node, .pool = pool});
        whole->second = spec_of(graph, slices);
      }
      specs[node] = whole->second;
    }
  }
  each_shared_node(allocation.slices, [&](Index node, std::span<const NodeSlice> slices) {
    if (node != graph.outer_index()) specs[node] = spec_of(graph, slices);
  });
  for (const auto& [property, nodes] : graph.topology().properties) {
    for (const Word& word : nodes) {
      auto spec = specs.lower_bound(word.index * word_width);
      for (; spec != specs.end() && word_of(spec->first) == word.index; ++spec) {
        if ((word.bits & mask_of(spec->first)) != 0) spec->second.properties.push_back(property);
      }
    }
  }
  ClusterSpec cluster{.lifetime = graph.lifetime()};
  for (auto& [node, spec] : specs) {
    spec.host = graph.topology().nodes[node].host;
    spec.rank = graph.topology().nodes[node].rank;
    cluster.nodes.push_back(std::move(spec));
  }
  return cluster;
}

}  // namespace tutti::match
