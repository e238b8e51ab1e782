#include "core/match/topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "core/match/containment.hpp"
#include "core/match/node_graph.hpp"
#include "core/model/error.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::match {
namespace {

constexpr std::size_t most_types = 4096;
constexpr std::size_t most_distinct_units = 1'000'000;

// A Grant names units by id. So if any id of a type is repeated or missing, all the units of that type are
// numbered by position instead.
void make_ids_unique(std::vector<Unit>& units, const Bits& of_one_type) {
  std::set<std::int64_t> ids;
  bool usable = true;
  of_one_type.each_while([&](Index unit) {
    const auto id = units[unit].id;
    return usable = id >= 0 && id <= largest_id && ids.insert(id).second;
  });
  std::int64_t position = 0;
  of_one_type.each_while([&](Index unit) {
    if (!usable) units[unit].id = position++;
    return !usable;
  });
}

UnitTree make_unit_tree(std::vector<Unit> units, std::vector<Pool> pools, std::int64_t threads_per_core = 1) {
  std::map<TypeId, Bits> by_type;
  for (Index unit = 1; unit < units.size(); ++unit) {
    by_type.try_emplace(units[unit].type, units.size()).first->second.add(unit);
  }
  for (const auto& [type, typed] : by_type) make_ids_unique(units, typed);
  for (Index unit = 1; unit < units.size(); ++unit)
    by_type.try_emplace(units[unit].subtype, units.size()).first->second.add(unit);
  units.front().id = 0;
  units.front().size = 1;

  UnitTree unit_tree{std::move(units), std::move(pools), threads_per_core, {by_type.begin(), by_type.end()}};
  unit_tree.size = {unit_tree.units.front().type == TypeId::node ? 1 : 0,
                    unit_tree.count_beneath(TypeId::core, 0), unit_tree.count_beneath(TypeId::gpu, 0)};
  return unit_tree;
}

class TopologyBuilder {
 public:
  TopologyBuilder() {
    for (const char* name : {"node", "core", "gpu", "memory", ""}) topology_.types.push_back({.name = name});
  }

  // Nodes must be added in order of rank.
  Index add_node(TopologyNode node, std::span<const std::string> properties) {
    if (std::ssize(topology_.nodes) == most_nodes) {
      throw InputError(fmt::format("the cluster has more than {} nodes", most_nodes));
    }
    const auto index = static_cast<Index>(topology_.nodes.size());
    append(topology_.kinds[node.kind].nodes, index);
    for (const auto& property : properties) append(topology_.properties[property], index);
    topology_.nodes.push_back(std::move(node));
    return index;
  }

  Index kind_of(const GraphSpec& graph, const Containment& tree, std::size_t node,
                const NodeSpec& spec = {}) {
    const auto& host = graph.vertices[node].name;
    std::vector<Unit> units;
    for (const auto& visit : tree.walk(node)) {
      units.push_back(unit_for(graph.vertices[visit.vertex], static_cast<Index>(visit.end)));
      if (units.size() > 1 && units.back().type == TypeId::node) {
        throw InputError(fmt::format("node {} contains another node", excerpt(host)));
      }
    }
    if (std::ssize(units) > 2 * most_units_in_node) {
      throw InputError(fmt::format("node {} has over {} vertices", excerpt(host), 2 * most_units_in_node));
    }
    UnitTree unit_tree = make_unit_tree(std::move(units), pools_of(pools_in(spec)), spec.threads_per_core);
    const auto [known, is_new] =
        kinds_.try_emplace({unit_tree.units, unit_tree.pools, spec.threads_per_core}, topology_.kinds.size());
    if (!is_new) return known->second;
    distinct_units_ += unit_tree.units.size();
    if (distinct_units_ > most_distinct_units) {
      throw InputError(fmt::format("the distinct kinds of node have over {} vertices", most_distinct_units));
    }
    topology_.kinds.push_back({std::move(unit_tree)});
    return known->second;
  }

  // `visits` is the walk from the root, and `node_at` gives the index of each node's vertex.
  void add_outer_tree(const GraphSpec& graph, std::span<const Containment::Visit> visits,
                      const std::map<std::size_t, Index>& node_at) {
    std::vector<Index> units_before{0};
    for (const auto& visit : visits)
      units_before.push_back(units_before.back() + (node_at.contains(visit.vertex) ? 0 : 1));

    auto& outer = topology_.outer;
    std::vector<Unit> units{{.type = TypeId::root, .end = units_before.back()}};
    std::vector<std::vector<Index>> nodes(units_before.back());
    std::vector<Index> ancestors{0};
    std::vector<std::size_t> ends{visits.size()};
    outer.paths = {""};
    for (std::size_t position = 1; position < visits.size(); ++position) {
      for (; ends.back() <= position; ends.pop_back()) ancestors.pop_back();
      const auto [vertex, end] = visits[position];
      if (const auto node = node_at.find(vertex); node != node_at.end()) {
        for (const Index ancestor : ancestors) nodes[ancestor].push_back(node->second);
        continue;
      }
      outer.paths.push_back(outer.paths[ancestors.back()] + "/" + graph.vertices[vertex].name);
      ancestors.push_back(static_cast<Index>(units.size()));
      ends.push_back(end);
      units.push_back(unit_for(graph.vertices[vertex], units_before[end]));
    }
    outer.unit_tree = make_unit_tree(std::move(units), pools_of(graph.licenses, license_prefix));
    for (auto& beneath : nodes) {
      std::ranges::sort(beneath);
      auto& set = outer.nodes.emplace_back();
      for (const Index node : beneath) append(set, node);
    }
  }

  void add_flat_outer_tree(const Amounts& licenses) {
    topology_.outer = {
        make_unit_tree({{.type = TypeId::root, .end = 1}}, pools_of(licenses, license_prefix)), {""}, {{}}};
    for (Index node = 0; node < topology_.nodes.size(); ++node) append(topology_.outer.nodes.front(), node);
  }

  Topology finish() && {
    for (const auto& kind : topology_.kinds) {
      for (Index unit = 0; unit < kind.unit_tree.units.size(); ++unit) {
        note(kind.unit_tree, unit, {unit == 0 ? 1 : 0}).in_nodes = true;
      }
      for (const Pool& pool : kind.unit_tree.pools) info(pool.type).in_nodes = true;
      if (amount_in(kind.unit_tree.pools, TypeId::memory) > 0) info(TypeId::memory).unit = "MB";
    }
    for (TypeInfo& type : topology_.types) {
      if (!type.gpu_type) continue;
      const std::string name = std::exchange(type, info(TypeId::gpu)).name;
      type.name = name;
      type.gpu_type = true;
    }
    const auto& outer = topology_.outer;
    for (const Pool& pool : outer.unit_tree.pools) info(pool.type).outside_nodes = true;
    for (Index unit = 1; unit < outer.unit_tree.units.size(); ++unit) {
      Size nodes;
      for (const Word& word : outer.nodes[unit]) {
        for (const Index node : word) nodes += topology_.kinds[topology_.nodes[node].kind].unit_tree.size;
      }
      auto& type = note(outer.unit_tree, unit, nodes);
      type.outside_nodes = true;
      type.holds_nodes = type.holds_nodes || nodes.nodes > 0;
    }
    return std::move(topology_);
  }

 private:
  TypeInfo& info(TypeId type) { return topology_.types[static_cast<std::size_t>(type)]; }

  TypeId type_named(const std::string& name) {
    auto& types = topology_.types;
    auto type = std::ranges::find(types, name, &TypeInfo::name);
    if (type == types.end()) {
      if (types.size() == most_types)
        throw InputError(fmt::format("the graph has over {} types", most_types));
      type = types.insert(type, {.name = name});
    }
    return static_cast<TypeId>(type - types.begin());
  }

  std::vector<Pool> pools_of(const Amounts& amounts, std::string_view prefix = "") {
    std::vector<Pool> pools;
    for (const auto& [name, amount] : amounts) {
      if (amount > 0)
        pools.push_back({type_named(std::string(prefix) + name), std::min(amount, largest_amount)});
    }
    return pools;
  }

  Unit unit_for(const VertexSpec& vertex, Index end) {
    Unit unit{type_named(vertex.type), end, vertex.id, vertex.size};
    if (!vertex.subtype.empty()) {
      unit.subtype = type_named(std::string(gpu_type_prefix) + vertex.subtype);
      info(unit.subtype).gpu_type = true;
    }
    TypeInfo& type = info(unit.type);
    if (type.unit.empty()) type.unit = vertex.unit;
    if (!vertex.unit.empty() && vertex.unit != type.unit) {
      throw InputError(fmt::format("{} is measured in both {} and {}; use one unit", excerpt(vertex.type),
                                   excerpt(type.unit), excerpt(vertex.unit)));
    }
    return unit;
  }

  // Updates the TypeInfo of a unit's type with that unit. `size` is that of the nodes
  // which the unit is or holds.
  TypeInfo& note(const UnitTree& unit_tree, Index index, Size size) {
    const Unit& unit = unit_tree.units[index];
    size += {0, unit_tree.count_beneath(TypeId::core, index), unit_tree.count_beneath(TypeId::gpu, index)};
    auto& type = info(unit.type);
    const bool first = !type.in_nodes && !type.outside_nodes;
    type.leaf = type.leaf && unit.end == index + 1 && size.nodes == 0;
    type.even_size = first || type.even_size == unit.size ? unit.size : 0;
    for (const auto amount : {&Size::nodes, &Size::cores, &Size::gpus}) {
      type.least.*amount = first ? size.*amount : std::min(type.least.*amount, size.*amount);
      type.most.*amount = std::max(type.most.*amount, size.*amount);
    }
    return type;
  }

  Topology topology_;
  std::map<std::tuple<std::vector<Unit>, std::vector<Pool>, std::int64_t>, Index> kinds_;
  std::size_t distinct_units_ = 0;
};

void check_node(const NodeSpec& node, const NodeSpec* previous) {
  if (node.rank < 0 || node.rank > largest_id || (previous != nullptr && previous->rank == node.rank)) {
    throw InputError(
        fmt::format("the rank of node {}, {}, is repeated or out of range", excerpt(node.host), node.rank));
  }
  if (node.memory_mb < 0 || node.memory_mb > largest_amount) {
    throw InputError(fmt::format("the memory of node {} is out of range", excerpt(node.host)));
  }
}

}  // namespace

Topology build_topology(const ClusterSpec& cluster) {
  if (cluster.nodes.empty()) throw InputError("the cluster has no nodes");
  std::vector<const NodeSpec*> by_rank;
  by_rank.reserve(cluster.nodes.size());
  for (const auto& node : cluster.nodes) by_rank.push_back(&node);
  std::ranges::sort(by_rank, {}, &NodeSpec::rank);

  TopologyBuilder builder;
  const auto hardware_of = [](const NodeSpec& node) {
    return std::tie(node.sockets, node.cores, node.gpus, node.memory_mb, node.threads_per_core,
                    node.gpu_types, node.gres);
  };
  std::map<decltype(hardware_of(cluster.nodes.front())), Index> kinds;
  const NodeSpec* previous = nullptr;
  for (const NodeSpec* node : by_rank) {
    check_node(*node, std::exchange(previous, node));
    const auto [kind, is_new] = kinds.try_emplace(hardware_of(*node));
    if (is_new) {
      const auto graph = graph_of(*node);
      kind->second = builder.kind_of(graph, Containment(graph), 0, *node);
    }
    builder.add_node({node->host, node->rank, kind->second}, node->properties);
  }
  builder.add_flat_outer_tree(cluster.licenses);
  return std::move(builder).finish();
}

Topology build_topology(const GraphSpec& graph) {
  if (graph.vertices.empty()) throw InputError("the graph has no vertices");
  const Containment tree(graph);
  const auto visits = tree.walk(tree.root());

  std::vector<std::size_t> nodes;
  std::set<std::int64_t> ranks;
  for (const auto& visit : std::span(visits).subspan(1)) {
    if (graph.vertices[visit.vertex].type != "node") continue;
    nodes.push_back(visit.vertex);
    ranks.insert(graph.vertices[visit.vertex].rank);
  }
  const bool ranked = !nodes.empty() && ranks.size() == nodes.size() && *ranks.begin() >= 0;
  if (ranked) std::ranges::sort(nodes, {}, [&](std::size_t node) { return graph.vertices[node].rank; });

  TopologyBuilder builder;
  std::map<std::size_t, Index> node_at;
  for (const auto node : nodes) {
    const auto& vertex = graph.vertices[node];
    const auto rank = ranked ? vertex.rank : std::ssize(node_at);
    node_at[node] =
        builder.add_node({vertex.name, rank, builder.kind_of(graph, tree, node)}, vertex.properties);
  }
  builder.add_outer_tree(graph, visits, node_at);
  return std::move(builder).finish();
}

}  // namespace tutti::match
