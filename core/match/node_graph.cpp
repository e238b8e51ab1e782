#include "core/match/node_graph.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/error.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::match {
namespace {

// "shard:a100" gives "shard" and "a100".
std::pair<std::string, std::string> name_and_type(const std::string& gres) {
  const auto colon = std::min(gres.find(':'), gres.size());
  return {gres.substr(0, colon), gres.substr(std::min(colon + 1, gres.size()))};
}

std::size_t add_vertex(GraphSpec& graph, std::size_t parent, VertexSpec vertex) {
  graph.contains.emplace_back(parent, graph.vertices.size());
  graph.vertices.push_back(std::move(vertex));
  return graph.vertices.size() - 1;
}

// Shards lie beneath their GPU, so a GPU is used either whole or in shards. Slurm divides them evenly among
// the GPUs. Where a GPU has very many, a vertex stands for several.
void add_shares(GraphSpec& graph, std::vector<std::size_t> gpus, const std::string& gres,
                std::int64_t amount) {
  const auto [name, type] = name_and_type(gres);
  std::erase_if(gpus, [&](std::size_t gpu) { return !type.empty() && graph.vertices[gpu].subtype != type; });
  const auto share = [](std::int64_t total, std::int64_t among, std::int64_t index) {
    return total / among + (index < total % among ? 1 : 0);
  };
  for (std::int64_t index = 0; const std::size_t gpu : gpus) {
    const std::int64_t own = share(amount, std::ssize(gpus), index++);
    const std::int64_t vertices =
        std::min({own, std::int64_t{128}, most_units_in_node / 4 / std::ssize(gpus)});
    for (std::int64_t vertex = 0; vertex < vertices; ++vertex)
      add_vertex(graph, gpu, {.type = name, .size = share(own, vertices, vertex)});
  }
}

}  // namespace

// Nothing says which socket a GPU is nearest, so GPUs go directly beneath the node.
GraphSpec graph_of(const NodeSpec& node) {
  const auto cores = parse_idset(node.cores);
  const auto gpu_ids = parse_idset(node.gpus);
  const auto sockets = static_cast<std::size_t>(std::clamp<std::int64_t>(node.sockets, 0, std::ssize(cores)));
  if (std::ssize(cores) + std::ssize(gpu_ids) > most_units_in_node)
    throw InputError(
        fmt::format("node {} has over {} cores and GPUs", excerpt(node.host), most_units_in_node));

  GraphSpec graph{.vertices = {{.type = "node", .name = node.host}}};
  for (std::size_t socket = 0; socket < sockets; ++socket)
    add_vertex(graph, 0, {.type = "socket", .id = static_cast<std::int64_t>(socket)});
  for (std::size_t core = 0; core < cores.size(); ++core)
    add_vertex(graph, sockets == 0 ? 0 : 1 + core * sockets / cores.size(),
               {.type = "core", .id = cores[core]});

  std::vector<std::size_t> gpus;
  gpus.reserve(gpu_ids.size());
  for (const std::int64_t id : gpu_ids)
    gpus.push_back(
        add_vertex(graph, 0, {.type = "gpu", .id = id, .subtype = node.type_of_gpu(std::ssize(gpus))}));
  for (const auto& [gres, amount] : node.gres) {
    if (is_share_of_a_gpu(name_and_type(gres).first)) add_shares(graph, gpus, gres, amount);
  }
  return graph;
}

Amounts pools_in(const NodeSpec& node) {
  Amounts pools;
  for (const auto& [gres, amount] : node.gres) {
    const auto [name, type] = name_and_type(gres);
    if (is_share_of_a_gpu(name) || is_reserved_resource_name(name)) continue;
    pools[name] += amount;
    if (!type.empty()) pools[gres] = amount;
  }
  pools["memory"] = node.memory_mb;
  return pools;
}

}  // namespace tutti::match
