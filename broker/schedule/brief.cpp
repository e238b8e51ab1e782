#include "broker/schedule/brief.hpp"

#include <algorithm>

namespace tutti::broker {

Demand Shape::demand(std::size_t part, const std::string& cluster, std::int64_t nodes,
                     Seconds duration) const {
  const PartSpec& wanted = spec->parts[part];
  Demand demand{wanted.request, wanted.offset, length_of(wanted, duration), frugal};
  if (const auto landing = wanted.per_cluster.find(cluster); landing != wanted.per_cluster.end()) {
    demand.request.partition = landing->second.partition;
  }
  if (nodes > 0) demand.request.resources.front().count = {nodes};
  if (!properties.empty()) constrain(demand.request, {Constraint::Op::properties, properties});
  return demand;
}

Seconds length_of(const PartSpec& part, Seconds job_duration) {
  return part.duration.value_or(job_duration - part.offset);
}

bool may_use(const PartSpec& part, const std::string& cluster) {
  return part.clusters.empty() || std::ranges::find(part.clusters, cluster) != part.clusters.end();
}

}  // namespace tutti::broker
