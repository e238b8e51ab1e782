// Counts of nodes, cores and GPUs, which are what limits and usage are measured in.
#pragma once

#include <cstdint>

#include "core/model/fields.hpp"

namespace tutti {

// An amount of a cluster, in the units that limits use.
struct Size {
  std::int64_t nodes = 0;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;

  Size& operator+=(const Size& other) {
    nodes += other.nodes;
    cores += other.cores;
    gpus += other.gpus;
    return *this;
  }
  // Whether this is at least as much as `other` in every unit.
  [[nodiscard]] bool covers(const Size& other) const {
    return other.nodes <= nodes && other.cores <= cores && other.gpus <= gpus;
  }
  bool operator==(const Size&) const = default;
  TUTTI_FIELDS(nodes, cores, gpus)
};

// The least and the most that a request can count for against limits, known before it is placed. Whole nodes
// count all their cores and GPUs, so the two bounds differ on a cluster whose nodes differ. Shared cores
// count as the fewest nodes that could hold them.
struct Charge {
  Size least;
  Size most;

  bool operator==(const Charge&) const = default;
  TUTTI_FIELDS(least, most)
};

}  // namespace tutti
