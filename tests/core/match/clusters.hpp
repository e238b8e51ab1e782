// Two small clusters that the matcher's tests and fuzzers share.
#pragma once

#include <string>

#include "core/match/cluster_spec.hpp"
#include "core/match/graph_spec.hpp"

namespace tutti {

// Two racks. Each has two 100 GB SSDs and two nodes, n0 to n3, of two sockets. Each socket has four cores, a
// GPU and two 8 GB memory pools.
inline GraphSpec two_racks() {
  GraphSpec graph{.vertices = {{.type = "cluster", .name = "c"}}};
  const auto add = [&](std::size_t parent, const std::string& type, int id, int size = 1) {
    graph.contains.emplace_back(parent, graph.vertices.size());
    graph.vertices.push_back({.type = type,
                              .name = (type == "node" ? "n" : type) + std::to_string(id),
                              .id = id,
                              .size = size,
                              .unit = size > 1 ? "GB" : ""});
    return graph.vertices.size() - 1;
  };
  for (const int r : {0, 1}) {
    const auto rack = add(0, "rack", r);
    for (const int n : {0, 1}) {
      add(rack, "ssd", n, 100);
      const auto node = add(rack, "node", 2 * r + n);
      for (const int s : {0, 1}) {
        const auto socket = add(node, "socket", s);
        for (const int c : {0, 1, 2, 3}) add(socket, "core", 4 * s + c);
        for (const int m : {0, 1}) add(socket, "memory", 2 * s + m, 8);
        add(socket, "gpu", s);
      }
    }
  }
  return graph;
}

// n0 and n1 have 4 cores and 1000 MB; n2 and n3 have 8 cores, 2 GPUs, 4000 MB and the property ib.
inline ClusterSpec small_and_large() {
  auto cluster = uniform_cluster("n", 4, 4);
  for (auto& node : cluster.nodes) {
    node.memory_mb = 1000;
    if (node.rank >= 2) node = {node.host, node.rank, 2, "0-7", "0-1", 4000, {"ib"}};
  }
  cluster.partitions = {{"all", "0-3"}, {"debug", "1-3", Seconds{600}, 1}};
  return cluster;
}

}  // namespace tutti
