// What a cluster has, and what contains what. It never changes, and knows nothing of time.
#pragma once

#include <string>
#include <vector>

#include "core/match/cluster_spec.hpp"
#include "core/model/size.hpp"

namespace tutti {

class ResourceGraph {
 public:
  // Throws InputError for a cluster that is empty or past the limits.
  explicit ResourceGraph(const ClusterSpec& spec);

  [[nodiscard]] Size size() const;
  [[nodiscard]] std::string hosts() const;
  [[nodiscard]] Interval lifetime() const;
  [[nodiscard]] const std::vector<PartitionSpec>& partitions() const;
};

}  // namespace tutti
