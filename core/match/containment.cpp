#include "core/match/containment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <tuple>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::match {

struct ContainedVertex {
  bool is_node = false;
  boost::default_color_type color = boost::white_color;
};

namespace {

constexpr std::size_t most_levels = 32;

using ContainmentGraph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, ContainedVertex>;

// Boost.Graph copies its visitors, so this one only points at what it records.
struct VisitRecorder : boost::default_dfs_visitor {
  std::vector<Containment::Visit>* visits;
  std::vector<std::size_t>* open;

  void discover_vertex(std::size_t vertex, const ContainmentGraph& /*graph*/) const {
    if (open->size() > most_levels)
      throw InputError(fmt::format("the graph has over {} levels", most_levels));
    open->push_back(visits->size());
    visits->push_back({vertex});
  }
  void finish_vertex(std::size_t /*vertex*/, const ContainmentGraph& /*graph*/) const {
    (*visits)[open->back()].end = visits->size();
    open->pop_back();
  }
};

template <class StopsAt>
std::vector<Containment::Visit> walk_from(ContainmentGraph& graph, std::size_t top, StopsAt stops_at) {
  std::vector<Containment::Visit> visits;
  std::vector<std::size_t> open;
  boost::depth_first_visit(graph, top, VisitRecorder{{}, &visits, &open},
                           boost::get(&ContainedVertex::color, graph),
                           [&](std::size_t vertex, const ContainmentGraph&) { return stops_at(vertex); });
  for (const auto& visit : visits) graph[visit.vertex].color = boost::white_color;
  return visits;
}

std::vector<std::size_t> parents_in(const GraphSpec& spec) {
  const auto root = spec.vertices.size();
  std::vector<std::size_t> parents(root, root);
  for (const auto& [parent, child] : spec.contains) {
    if (parents[child] != root && parents[child] != parent) {
      throw InputError(fmt::format("{} is contained in both {} and {}; containment must be a tree",
                                   excerpt(spec.vertices[child].name), excerpt(spec.vertices[parent].name),
                                   excerpt(spec.vertices[parents[child]].name)));
    }
    parents[child] = parent;
  }
  return parents;
}

}  // namespace

struct Containment::Tree {
  ContainmentGraph graph;
};

Containment::Containment(const GraphSpec& spec) : tree_(std::make_unique<Tree>()) {
  auto& graph = tree_->graph;
  std::vector<std::size_t> in_order;
  in_order.reserve(spec.vertices.size());
  for (const auto& vertex : spec.vertices)
    in_order.push_back(add_vertex({.is_node = vertex.type == "node"}, graph));
  add_vertex(graph);

  std::ranges::stable_sort(in_order, {}, [&](std::size_t vertex) {
    return std::tie(spec.vertices[vertex].type, spec.vertices[vertex].id);
  });
  const auto parents = parents_in(spec);
  for (const auto vertex : in_order) add_edge(parents[vertex], vertex, graph);

  // Every vertex has one parent, so only a cycle can make a vertex unreachable from the root.
  std::vector<bool> reached(num_vertices(graph));
  for (const auto& visit : walk_from(graph, root(), [](std::size_t) { return false; }))
    reached[visit.vertex] = true;
  for (const auto vertex : in_order) {
    if (reached[vertex]) continue;
    throw InputError(fmt::format("{} is in or beneath a cycle; containment must be a tree",
                                 excerpt(spec.vertices[vertex].name)));
  }
}

Containment::~Containment() = default;

std::size_t Containment::root() const { return num_vertices(tree_->graph) - 1; }

std::vector<Containment::Visit> Containment::walk(std::size_t top) const {
  auto& graph = tree_->graph;
  return walk_from(graph, top, [&](std::size_t vertex) { return vertex != top && graph[vertex].is_node; });
}

}  // namespace tutti::match
