// Whose turn it is. Jobs that share a cluster, a limited bank or the links are planned in the queue's order,
// each probe going out right behind the previous job's hold. Others are planned side by side.
#pragma once

#include <map>
#include <span>
#include <unordered_set>
#include <vector>

#include "broker/engine/world.hpp"

namespace tutti::broker {

// Made afresh for each pass over the agenda.
class Turns {
 public:
  Turns(World& world, const std::map<JobId, Tracked*>& trials);

  // Whether the job may go now. Either way, those behind it wait for it.
  bool take(const Tracked& job, std::span<Cluster* const> clusters);

  // Jobs far down the agenda would almost surely have to wait too.
  [[nodiscard]] bool are_all_taken() const { return passed_over_ >= lookahead || free_clusters_ == 0; }

 private:
  static constexpr int lookahead = 96;

  [[nodiscard]] bool lags(std::span<Cluster* const> clusters) const;
  bool occupy(const Tracked& job, std::span<Cluster* const> clusters);

  World& world_;
  std::unordered_set<const void*> busy_;
  std::vector<const Tracked*> holding_;
  int passed_over_ = 0;
  std::optional<std::int64_t> free_clusters_;  // unknown while none is up
};

}  // namespace tutti::broker
