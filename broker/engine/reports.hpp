// The engine's state as users see it.
#pragma once

#include <vector>

#include "broker/engine/world.hpp"

namespace tutti::broker {

JobView view_of(const World& world, const Job& job, bool with_history);
client::Jobs list_jobs(const World& world, const client::ListJobs& filter);
std::vector<ClusterView> list_clusters(const World& world);
client::PolicyInUse policy_in_use(const World& world);
client::Usage usage_in(const World& world, Interval period);

}  // namespace tutti::broker
