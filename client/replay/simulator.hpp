// The broker's engine and the agents' ledgers, wired together on a simulated clock with no delay between
// them.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "broker/placement/policy.hpp"
#include "client/replay/workload.hpp"

namespace tutti::replay {

// Callers name the policy through this alias, so that only this folder refers to the broker's code.
using QueuePolicy = broker::QueuePolicy;

// Told now and then how many jobs have started.
using OnProgress = std::function<void(std::size_t)>;

// What the broker is told of a cluster's windows.
enum class OfferedWindows {
  all,
  few,  // the earliest, the longest that ends, and the one that does not
};

// How long each job waited. Throws if the broker refuses a job or never starts one.
std::vector<Seconds> simulate(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs,
                              QueuePolicy policy, OfferedWindows offered, const OnProgress& progress = {});

}  // namespace tutti::replay
