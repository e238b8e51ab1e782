#include "core/match/cluster_spec.hpp"

#include "core/model/idset.hpp"

namespace tutti {

std::string NodeSpec::type_of_gpu(std::int64_t position) const {
  for (const auto& [type, count] : gpu_types) {
    if (position < count) return type;
    position -= count;
  }
  return {};
}

ClusterSpec uniform_cluster(std::string_view host_prefix, std::int64_t nodes, std::int64_t cores,
                            std::int64_t gpus) {
  ClusterSpec cluster;
  cluster.nodes.assign(static_cast<std::size_t>(nodes), {.cores = first_ids(cores), .gpus = first_ids(gpus)});
  for (std::int64_t rank = 0; auto& node : cluster.nodes) {
    node.host.append(host_prefix).append(std::to_string(rank));
    node.rank = rank++;
  }
  return cluster;
}

}  // namespace tutti
