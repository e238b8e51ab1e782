// A flat cluster, as most cluster files and live schedulers describe one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/time.hpp"

namespace tutti {

inline constexpr std::int64_t most_nodes = 262'144;
inline constexpr std::int64_t most_units_in_node = 16'384;
inline constexpr std::int64_t largest_amount = std::int64_t{1} << 40;  // of a count, or of one pool

struct NodeSpec {
  std::string host;  // need not be unique: a node is its rank
  std::int64_t rank = 0;
  std::int64_t sockets = 0;  // 0 when unknown; cores are shared out evenly among them
  std::string cores;         // id sets
  std::string gpus;
  std::int64_t memory_mb = 0;
  std::vector<std::string> properties;

  bool operator==(const NodeSpec&) const = default;
};

struct PartitionSpec {
  std::string name;
  std::string ranks;  // an id set
  Seconds max_duration = forever;
  std::optional<std::int64_t> max_nodes;

  bool operator==(const PartitionSpec&) const = default;
};

struct ClusterSpec {
  std::vector<NodeSpec> nodes;
  std::vector<PartitionSpec> partitions;
  Interval lifetime;  // outside it the resources do not exist

  bool operator==(const ClusterSpec&) const = default;
};

// Identical nodes, named by the prefix and their ranks from 0.
ClusterSpec uniform_cluster(std::string_view host_prefix, std::int64_t nodes, std::int64_t cores,
                            std::int64_t gpus = 0);

}  // namespace tutti
