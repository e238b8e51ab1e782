// Runs the real broker engine and the real agent ledgers on a simulated clock, with no delay between them.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "broker/placement/policy.hpp"
#include "client/replay/workload.hpp"
#include "core/model/job.hpp"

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

// How the federation holds nodes at sites that keep their own queues.
struct SiteHolds {
  enum class Kind {
    untimed_placeholders,  // all are sent at once, and given up together when one has idled for two minutes
    placeholders,
    reservations,
  };

  Kind kind = Kind::placeholders;
  std::optional<IdleBudget> idle_budget;
};
constexpr auto words(SiteHolds::Kind) {
  return word_list("untimed-placeholders", "placeholders", "reservations");
}

struct SimulationSettings {
  QueuePolicy policy = QueuePolicy::hybrid;
  OfferedWindows offered = OfferedWindows::all;
  std::optional<SiteHolds> holds;  // if set, only cross-cluster jobs go through the broker
};

struct SimulationResult {
  std::vector<Seconds> waits;  // in the order of the jobs
  double idle_node_seconds = 0;
};

// Throws if the broker refuses a job or never starts one.
SimulationResult simulate(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs,
                          const SimulationSettings& settings, const OnProgress& progress = {});

}  // namespace tutti::replay
