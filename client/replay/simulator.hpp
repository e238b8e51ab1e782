// Runs the real broker engine and the real agent ledgers on a simulated clock, with no delay between them.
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

// Called now and then with the number of jobs that have started.
using OnProgress = std::function<void(std::size_t)>;

// Which of its windows a cluster offers to the broker.
enum class OfferedWindows {
  all,
  few,  // only the earliest, the longest that has an end, and the one without an end
};

// Returns how long each job waited. Throws if the broker refuses a job or never starts one.
std::vector<Seconds> simulate(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs,
                              QueuePolicy policy, OfferedWindows offered, const OnProgress& progress = {});

}  // namespace tutti::replay
