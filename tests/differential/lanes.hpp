// The cluster's partitions. Each runs one set at a time, so that every set meets idle nodes.
#pragma once

#include <array>
#include <span>
#include <string>

#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {

inline constexpr int nodes_per_lane = 3;
inline constexpr int sockets_per_node = 2;
inline constexpr int cores_per_socket = 2;
inline constexpr int cores_per_node = sockets_per_node * cores_per_socket;
inline constexpr int gpus_per_node = 2;
inline constexpr int megabytes_per_node = 8000;
inline constexpr int nvme_per_node = 400;

inline constexpr const char* exclusive_partition = "OverSubscribe=EXCLUSIVE";

struct Lane {
  std::string partition;
  std::string settings;  // of the partition
  int threads_per_core = 2;
  std::array<std::string, nodes_per_lane> gpu_types;  // by node; empty for GPUs without a type
};

std::span<const Lane> all_lanes();

// The lane in which the set of that number runs.
const Lane& lane_of(int set);

SlurmClusterOptions cluster_of_lanes();

// Waits until the lane's nodes are idle and it has no jobs. Throws if that takes too long.
void await_idle(const TestSlurmCluster& slurm, const Lane& lane);

}  // namespace tutti::test
