#include "broker/placement/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>
#include <boost/graph/filtered_graph.hpp>
#include <functional>
#include <iterator>
#include <map>

namespace tutti::broker {

struct Network::Graph {
  struct Hop {
    std::int64_t cost = 0;
    std::chrono::microseconds latency{0};
    std::string name;
    LimitCalendar* calendar = nullptr;
  };
  using Links = boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS, boost::no_property, Hop>;
  using Edge = Links::edge_descriptor;

  Links links;
  std::map<std::string, std::size_t> vertices;
  std::map<std::string, LimitCalendar> calendars;
};

Network::Network(const std::vector<LinkRules>& links) : graph_(std::make_unique<Graph>()) {
  const auto vertex = [&](const std::string& cluster) {
    return graph_->vertices.emplace(cluster, graph_->vertices.size()).first->second;
  };
  // Each hop costs a little more than its latency, so that of two routes with equal latency the one with
  // fewer hops wins, and books less bandwidth.
  const auto hops_at_most = std::ssize(links) + 1;
  for (const LinkRules& link : links) {
    const auto [first, second] = std::minmax(link.from, link.to);
    std::string name = fmt::format("{} {}", first, second);
    while (graph_->calendars.contains(name)) name += '+';
    LimitCalendar& calendar =
        graph_->calendars[name] = {link.bits_per_second, ReasonCode::link,
                                   fmt::format("the bandwidth of the link between {} and {}", first, second)};
    const auto source = vertex(link.from);
    boost::add_edge(source, vertex(link.to),
                    {link.latency.count() * hops_at_most + 1, link.latency, name, &calendar}, graph_->links);
  }
}

Network::~Network() = default;

std::optional<std::vector<std::string>> Network::route(const std::string& from, const std::string& to,
                                                       const LinkSpec& link, Interval during,
                                                       std::span<const LimitUse> own, bool alone) const {
  if (from == to) return std::vector<std::string>{};
  const auto source = graph_->vertices.find(from);
  const auto target = graph_->vertices.find(to);
  if (source == graph_->vertices.end() || target == graph_->vertices.end()) return std::nullopt;

  const Graph::Links& links = graph_->links;
  const std::function<bool(Graph::Edge)> has_room = [&](Graph::Edge edge) {
    std::vector<LimitUse> uses{{links[edge].calendar, link.bits_per_second, during}};
    std::ranges::copy_if(own, std::back_inserter(uses),
                         [&](const LimitUse& use) { return use.calendar == links[edge].calendar; });
    return static_cast<bool>(alone ? check_fit_alone(uses) : check_fit(uses));
  };
  std::vector<std::optional<Graph::Edge>> arrival(boost::num_vertices(links));
  boost::dijkstra_shortest_paths_no_color_map(
      boost::make_filtered_graph(links, has_room), source->second,
      boost::weight_map(boost::get(&Graph::Hop::cost, links))
          .visitor(boost::make_dijkstra_visitor(
              boost::record_edge_predecessors(arrival.data(), boost::on_edge_relaxed()))));

  std::vector<std::string> hops;
  std::chrono::microseconds latency{0};
  for (auto at = target->second; at != source->second; at = boost::source(*arrival[at], links)) {
    if (!arrival[at]) return std::nullopt;
    hops.push_back(links[*arrival[at]].name);
    latency += links[*arrival[at]].latency;
  }
  if (link.max_latency && latency > *link.max_latency) return std::nullopt;
  return hops;
}

std::size_t Network::hop_count() const { return graph_->calendars.size(); }

LimitCalendar* Network::hop(const std::string& name) const {
  const auto found = graph_->calendars.find(name);
  return found == graph_->calendars.end() ? nullptr : &found->second;
}

Time Network::next_decrease(Time from) const {
  Time next = never;
  for (const auto& [name, calendar] : graph_->calendars)
    next = std::min(next, calendar.use.next_decrease(from));
  return next;
}

Interval link_interval(Interval from, Interval to) {
  if (from.overlaps(to)) return {std::max(from.start, to.start), std::min(from.end, to.end)};
  return from.start < to.start ? to : from;
}

}  // namespace tutti::broker
