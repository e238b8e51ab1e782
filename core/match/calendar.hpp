// Records when each of a graph's resources is busy.
//
// Nodes are kept 64 to a Lane, so adding an entry costs only the lanes that it touches. A node gets lanes for
// its own units only once it has been shared. Beside the lanes, running totals of busy nodes and cores let a
// search skip the times at which the cluster is too full.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/lane.hpp"
#include "core/match/resource_graph.hpp"

namespace tutti::match {

// How much of a cluster is busy: the nodes that have no core to spare, and the cores on all nodes.
struct ClusterLoad {
  std::int64_t nodes = 0;
  std::int64_t cores = 0;

  ClusterLoad& operator+=(const ClusterLoad& other) {
    nodes += other.nodes;
    cores += other.cores;
    return *this;
  }
  ClusterLoad operator-() const { return {-nodes, -cores}; }
};

class Calendar {
 public:
  // A moment at which entries start or end, and how the load changes then. The sum of the changes up to a
  // moment is a lower bound on what is busy, because an entry counts only the resources that no other
  // entry had when it was made.
  struct LoadChange {
    Time time{};
    ClusterLoad load;
    std::int32_t starts = 0;
    std::int32_t ends = 0;
  };

  using LoadChanges = std::span<const LoadChange>;

  explicit Calendar(const ResourceGraph& graph);

  Occupancy occupy(const Allocation& allocation, Interval interval);
  void vacate(Occupancy occupancy);

  // Idle time before the horizon has passed, so the `tight` policy does not count it as part of a gap.
  void set_horizon(Time time) { horizon_ = time; }
  [[nodiscard]] Time horizon() const { return horizon_; }

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }
  [[nodiscard]] LoadChanges changes() const { return changes_; }
  [[nodiscard]] LoadChanges changes_after(Time time) const {
    return {std::ranges::upper_bound(changes_, time, {}, &LoadChange::time), changes_.end()};
  }

  // Three lanes for each word of nodes. A node is busy in `used` when any of it is taken, in `whole` when it
  // is taken whole, and in `saturated` when one entry's slices have all its cores.
  [[nodiscard]] const Lane& used(Index word) const { return used_[word]; }
  [[nodiscard]] const Lane& whole(Index word) const { return whole_[word]; }
  [[nodiscard]] const Lane& saturated(Index word) const { return saturated_[word]; }

  // These two count only slices. The caller must check that the node is not taken whole.
  [[nodiscard]] const Lane& units(Index node, Index word) const {
    return shared_[node] ? shared_[node]->units[word] : never_used_;
  }
  [[nodiscard]] std::int64_t free_amount(Index node, TypeId pool, Interval interval,
                                         SearchBudget* budget = nullptr) const;

  [[nodiscard]] bool is_free(const Allocation& allocation, Interval interval) const;

  [[nodiscard]] std::int64_t entry_count() const { return std::ssize(entries_); }
  // Calls `visit(allocation, interval)` for each entry, in no particular order.
  template <class Visit>
  void each_entry(Visit visit) const {
    for (const auto& [occupancy, entry] : entries_) visit(entry.allocation, entry.interval);
  }

 private:
  struct SharedNode {
    std::vector<Lane> units;
    std::map<TypeId, std::map<Time, std::int64_t>> pool_changes;
  };
  struct Entry {
    Allocation allocation;
    Interval interval;
    SparseBits saturated;
    ClusterLoad load;
  };

  [[nodiscard]] bool is_open(Index node, Interval interval) const;  // no entry has it whole
  [[nodiscard]] Mask free_units(const NodeSlice& slice, Interval interval) const;
  [[nodiscard]] Entry make_entry(const Allocation& allocation, Interval interval) const;
  void apply(const Entry& entry, std::int32_t sign);
  void apply(const LoadChange& change);
  SharedNode& share(Index node);

  const ResourceGraph* graph_;
  std::vector<Lane> used_;
  std::vector<Lane> whole_;
  std::vector<Lane> saturated_;
  std::vector<std::unique_ptr<SharedNode>> shared_;
  Lane never_used_;
  std::vector<LoadChange> changes_;
  std::unordered_map<Occupancy, Entry> entries_;
  std::uint64_t entries_made_ = 0;
  Time horizon_{};
};

}  // namespace tutti::match
