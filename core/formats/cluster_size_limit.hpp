// Keeps a cluster file from exhausting memory. A short line such as "NodeName=n[1-999999]" describes many
// nodes, so a reader counts them here before it expands the line.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <span>
#include <string>
#include <utility>

#include "core/match/cluster_spec.hpp"
#include "core/model/error.hpp"

namespace tutti {

// Each method throws InputError once the running total is over a limit.
class ClusterSizeLimit {
 public:
  void add_nodes(std::size_t count) {
    nodes_ += count;
    if (std::cmp_greater(nodes_, most_nodes)) {
      throw InputError(fmt::format("the cluster has more than {} nodes", most_nodes));
    }
  }

  // Counts host names that will be expanded in order to look them up among the nodes.
  void add_hosts(std::size_t count) { add_text(count, 16); }

  // Counts a text that will be copied to each of `nodes` nodes.
  void add_text(std::size_t nodes, std::size_t length) {
    bytes_ += nodes * (length + 8);
    if (bytes_ > max_bytes) {
      throw InputError(
          "the cluster's ids, properties and partitions come to over 48 MiB, written out node by node");
    }
  }

  void add_properties(std::size_t nodes, std::span<const std::string> properties) {
    for (const auto& property : properties) add_text(nodes, property.size() + sizeof(std::string));
  }

 private:
  static constexpr std::size_t max_bytes = std::size_t{48} << 20;

  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace tutti
