// Replays the same jobs on sites that keep their own queues, once for each way to hold nodes there.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/replay/replay.hpp"

namespace tutti::replay {

struct HoldsComparison {
  std::vector<IdleBudget> idle_budgets;  // to try, besides none
  std::optional<AddedJobs> added;
  std::int64_t runs = 1;  // with one seed after another, whose jobs are pooled
};

struct HoldsResult {
  SiteHolds::Kind holds{};
  std::string idle_budget;  // empty for none
  std::int64_t jobs = 0;    // this and the next two are of the cross-cluster jobs
  double mean_wait = 0;     // seconds
  double idle_share = 0;    // the node-seconds that placeholders idled, against those that the jobs ran
  double local_mean_wait = 0;

  TUTTI_FIELDS(holds, idle_budget, jobs, mean_wait, idle_share, local_mean_wait)
};

std::vector<HoldsResult> compare_holds(std::span<const LoggedCluster> clusters, const ReplayOptions& options,
                                       const HoldsComparison& comparison);

}  // namespace tutti::replay
