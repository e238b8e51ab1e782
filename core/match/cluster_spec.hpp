// A cluster as a plain list of nodes, which is how most cluster files and batch systems describe one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/task_request.hpp"
#include "core/model/time.hpp"

namespace tutti {

inline constexpr std::int64_t most_nodes = 262'144;
inline constexpr std::int64_t most_units_in_node = 16'384;
inline constexpr std::int64_t largest_amount = std::int64_t{1} << 40;  // of a count, or of one pool

// Some of a node's GPUs, which follow each other in order of id.
struct GpuGroup {
  std::string type;  // in lower case, such as "a100" or MIG's "1g.5gb"; empty if the site names none
  std::int64_t count = 0;

  auto operator<=>(const GpuGroup&) const = default;
};

struct NodeSpec {
  std::string host;  // need not be unique, because the rank identifies a node
  std::int64_t rank = 0;
  std::int64_t sockets = 0;  // 0 when unknown; cores are shared out evenly among them
  std::string cores;         // id sets
  std::string gpus;
  std::int64_t memory_mb = 0;
  std::vector<std::string> properties;
  std::int64_t threads_per_core = 1;
  std::vector<GpuGroup> gpu_types;  // empty if no GPU has a type
  Amounts gres;                     // other than GPUs, named as in TaskRequest::gres

  // The type of the GPU at that position, or empty.
  [[nodiscard]] std::string type_of_gpu(std::int64_t position) const;

  bool operator==(const NodeSpec&) const = default;
};

struct PartitionSpec {
  std::string name;
  std::string ranks;  // an id set
  Seconds max_duration = forever;
  std::optional<std::int64_t> max_nodes;
  bool exclusive = false;  // every script gets whole nodes

  bool operator==(const PartitionSpec&) const = default;
};

struct ClusterSpec {
  std::vector<NodeSpec> nodes;
  std::vector<PartitionSpec> partitions;
  Interval lifetime;  // the resources exist only through this interval
  Amounts licenses;   // by lower-case name

  bool operator==(const ClusterSpec&) const = default;
};

// A cluster of identical nodes, each named by the prefix and its rank: "n0", "n1" and so on.
ClusterSpec uniform_cluster(std::string_view host_prefix, std::int64_t nodes, std::int64_t cores,
                            std::int64_t gpus = 0);

}  // namespace tutti
