#include "core/match/naming.hpp"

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

std::vector<GrantedUnits> units_in(const ResourceGraph& graph, std::span<const Piece> pieces) {
  const Shape& shape = graph.shape_of(pieces.front().node);
  std::vector<GrantedUnits> found;
  std::vector<std::int64_t> ids;
  for (const auto& [type, typed] : shape.by_type) {
    ids.clear();
    std::int64_t amount = 0;
    for (const auto& piece : pieces) {
      for (const Index unit : Word{piece.units.index, piece.units.bits & typed[piece.units.index]}) {
        ids.push_back(shape.units[unit].id);
        amount += shape.units[unit].size;
      }
    }
    if (!ids.empty()) found.push_back({graph.type(type).name, to_idset(ids), amount});
  }
  if (pieces.front().memory_mb > 0) found.push_back({.type = "memory", .amount = pieces.front().memory_mb});
  return found;
}

// Of the frame's vertices that are taken, those that are not beneath another.
std::vector<std::string> topmost_paths(const Frame& frame, std::span<const Piece> pieces) {
  std::vector<std::string> paths;
  Index covered = 0;
  for (const auto& piece : pieces) {
    for (const Index unit : piece.units) {
      if (unit < covered) continue;
      paths.push_back(frame.paths[unit]);
      covered = frame.shape.units[unit].end;
    }
  }
  return paths;
}

void add_subtree(std::vector<Piece>& pieces, Index node, Index unit, Index end) {
  for (Index word = word_of(unit); word < words_for(end); ++word) {
    pieces.push_back({node, {word, mask_between(word, unit, end)}});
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
    if (!node || graph.layout().nodes[*node].host != host) return std::nullopt;
    nodes.push_back(*node);
  }
  // Nodes that shared a name must not have become one.
  std::ranges::sort(nodes);
  if (std::ranges::adjacent_find(nodes) != nodes.end()) return std::nullopt;
  return nodes;
}

bool add_units(const ResourceGraph& graph, Index node, const GrantedUnits& units,
               std::vector<Piece>& pieces) {
  const Shape& shape = graph.shape_of(node);
  const auto type = graph.find_type(units.type);
  if (units.ids.empty()) {
    pieces.push_back({.node = node, .memory_mb = units.amount});
    return type == TypeId::memory && units.amount > 0 && units.amount <= shape.memory_mb;
  }
  const auto ids = parse_idset(units.ids);
  std::size_t found = 0;
  for (Index unit = 1; unit < shape.units.size(); ++unit) {
    if (shape.units[unit].type != type || !std::ranges::binary_search(ids, shape.units[unit].id)) continue;
    add_subtree(pieces, node, unit, shape.units[unit].end);
    ++found;
  }
  return found == ids.size();
}

bool add_share(const ResourceGraph& graph, const NodeShare& share, Bits& whole, std::vector<Piece>& pieces) {
  const auto nodes = nodes_of(graph, share);
  return nodes && std::ranges::all_of(*nodes, [&](Index node) {
           if (share.whole) whole.add(node);
           return std::ranges::all_of(
               share.units, [&](const GrantedUnits& units) { return add_units(graph, node, units, pieces); });
         });
}

NodeSpec spec_of(const ResourceGraph& graph, std::span<const Piece> pieces) {
  NodeSpec spec{.memory_mb = pieces.front().memory_mb};
  for (auto& units : units_in(graph, pieces)) {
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
  if (allocation.pieces.empty()) return grant;

  // Nodes of one kind with the same pieces have the same share.
  struct Alike {
    std::span<const Piece> pieces;
    SparseBits nodes;
  };
  std::vector<Alike> groups;
  std::map<std::vector<Mask>, std::size_t> group_of;
  std::vector<Mask> key;
  Bits touched(graph.node_count(), allocation.whole);
  each_shared_node(allocation.pieces, [&](Index node, std::span<const Piece> pieces) {
    const Shape& shape = graph.shape_of(node);
    for (const auto& piece : pieces) {
      grant.size +=
          {0, shape.count_among(TypeId::core, piece.units), shape.count_among(TypeId::gpu, piece.units)};
    }
    if (node == graph.frame()) {
      grant.paths = topmost_paths(graph.layout().frame, pieces);
      return;
    }
    touched.add(node);
    key = {graph.kind_of(node), static_cast<Mask>(pieces.front().memory_mb)};
    for (const auto& piece : pieces) key.insert(key.end(), {piece.units.index, piece.units.bits});
    const auto [group, is_new] = group_of.try_emplace(key, groups.size());
    if (is_new) groups.push_back({pieces});
    append(groups[group->second].nodes, node);
  });
  for (const auto& [pieces, nodes] : groups) {
    grant.shares.push_back({names.hostlist(nodes), names.ranks(nodes), false, units_in(graph, pieces)});
  }
  const SparseBits all = touched.sparse();
  grant.hosts = names.hostlist(all);
  grant.ranks = names.ranks(all);
  grant.size.nodes = touched.count();
  return grant;
}

std::optional<Allocation> allocation_of(const ResourceGraph& graph, const Grant& grant) {
  Bits whole(graph.node_count());
  std::vector<Piece> pieces;
  try {
    for (const auto& share : grant.shares) {
      if (!add_share(graph, share, whole, pieces)) return std::nullopt;
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  const Frame& frame = graph.layout().frame;
  for (const auto& path : grant.paths) {
    const auto found = std::ranges::find(frame.paths.begin() + 1, frame.paths.end(), path);
    if (found == frame.paths.end()) return std::nullopt;
    const auto unit = static_cast<Index>(found - frame.paths.begin());
    add_subtree(pieces, graph.frame(), unit, frame.shape.units[unit].end);
  }
  std::erase_if(pieces,
                [&](const Piece& piece) { return piece.node != graph.frame() && whole.has(piece.node); });
  tidy(pieces);
  return Allocation{whole.sparse(), std::move(pieces)};
}

ClusterSpec cluster_of(const ResourceGraph& graph, const Allocation& allocation) {
  std::map<Index, NodeSpec> specs;
  std::map<Index, NodeSpec> whole_of_kind;
  for (const Word& nodes : allocation.whole) {
    for (const Index node : nodes) {
      const auto [whole, is_new] = whole_of_kind.try_emplace(graph.kind_of(node));
      if (is_new) {
        std::vector<Piece> pieces;
        add_subtree(pieces, node, 0, graph.shape_of(node).units.front().end);
        pieces.front().memory_mb = graph.shape_of(node).memory_mb;
        whole->second = spec_of(graph, pieces);
      }
      specs[node] = whole->second;
    }
  }
  each_shared_node(allocation.pieces, [&](Index node, std::span<const Piece> pieces) {
    if (node != graph.frame()) specs[node] = spec_of(graph, pieces);
  });
  for (const auto& [property, nodes] : graph.layout().properties) {
    for (const Word& word : nodes) {
      auto spec = specs.lower_bound(word.index * word_width);
      for (; spec != specs.end() && word_of(spec->first) == word.index; ++spec) {
        if ((word.bits & mask_of(spec->first)) != 0) spec->second.properties.push_back(property);
      }
    }
  }
  ClusterSpec cluster{.lifetime = graph.lifetime()};
  for (auto& [node, spec] : specs) {
    spec.host = graph.layout().nodes[node].host;
    spec.rank = graph.layout().nodes[node].rank;
    cluster.nodes.push_back(std::move(spec));
  }
  return cluster;
}

}  // namespace tutti::match
