// Random federations, policies and jobs, which between them use every feature.
#pragma once

#include <vector>

#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

std::vector<ClusterSetup> random_clusters(Dice& dice);
broker::Policy random_policy(Dice& dice, const std::vector<ClusterSetup>& clusters);

// The same policy with other limits and another queue policy.
broker::Policy revised(broker::Policy policy, Dice& dice);

JobSpec random_job(Dice& dice, const std::vector<ClusterSetup>& clusters, Time now,
                   const std::vector<JobId>& earlier);

}  // namespace tutti::testbed
