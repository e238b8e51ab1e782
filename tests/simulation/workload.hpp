// Random federations, policies and jobs, which between them use every feature.
#pragma once

#include <vector>

#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

// A job may miss its start many times, behind others that do.
inline constexpr Seconds time_to_finish{4500};

std::vector<ClusterSetup> random_clusters(SeededRandom& random);

// A reservation of a whole cluster, which repeats until the run is over.
std::vector<agent::GrantedReservation> random_grants(SeededRandom& random, std::int64_t nodes);
broker::Policy random_policy(SeededRandom& random, const std::vector<ClusterSetup>& clusters);

// The same policy, with the banks' limits, the queue policy and the reservation depth drawn again.
broker::Policy with_random_limits_and_order(broker::Policy policy, SeededRandom& random);

// The job may depend on one of the `earlier` jobs.
JobSpec random_job(SeededRandom& random, const std::vector<ClusterSetup>& clusters, Time now,
                   const std::vector<JobId>& earlier);
JobSpec with_random_files(JobSpec spec, SeededRandom& random);

// Makes some jobs arrays, and gives some restarts, a late start, notifications and dependencies on arrays.
JobSpec with_random_campaign(JobSpec spec, SeededRandom& random, Time now, const std::vector<JobId>& arrays);

// Small, short jobs for the clusters that promise their starts. Many are alike.
std::vector<JobSpec> random_burst(SeededRandom& random, const std::vector<ClusterSetup>& clusters);

}  // namespace tutti::testbed
