// When each of a graph's resources is free.
//
// Nodes are kept 64 to a lane, so an entry costs only the lanes that it touches. A node has lanes for its own
// units only once it has been shared. Beside them, running totals let a search pass over full stretches.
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

// Nodes that have nothing to spare, and cores on any nodes.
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
  // A moment at which entries start or end. The sum of the loads up to a moment is at most what is busy
  // then: an entry counts only the resources that no other had when it was made.
  struct Change {
    Time time{};
    ClusterLoad load;
    std::int32_t starts = 0;
    std::int32_t ends = 0;
  };

  using Changes = std::span<const Change>;

  explicit Calendar(const ResourceGraph& graph);

  Occupancy occupy(const Allocation& allocation, Interval interval);
  void vacate(Occupancy occupancy);

  // Idle time before this is nobody's loss.
  void set_horizon(Time time) { horizon_ = time; }
  [[nodiscard]] Time horizon() const { return horizon_; }

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }
  [[nodiscard]] Changes changes() const { return changes_; }
  [[nodiscard]] Changes changes_after(Time time) const {
    return {std::ranges::upper_bound(changes_, time, {}, &Change::time), changes_.end()};
  }

  // Busy where any of a node is taken; where it is taken whole; where one entry's pieces have all its cores.
  [[nodiscard]] const Lane& used(Index word) const { return used_[word]; }
  [[nodiscard]] const Lane& whole(Index word) const { return whole_[word]; }
  [[nodiscard]] const Lane& saturated(Index word) const { return saturated_[word]; }

  // These two know only of pieces, not of the node being taken whole.
  [[nodiscard]] const Lane& units(Index node, Index word) const {
    return shared_[node] ? shared_[node]->units[word] : never_used_;
  }
  [[nodiscard]] std::int64_t free_memory(Index node, Interval interval) const;

  [[nodiscard]] bool is_free(const Allocation& allocation, Interval interval) const;

 private:
  struct SharedNode {
    std::vector<Lane> units;
    std::map<Time, std::int64_t> memory_changes;
  };
  struct Entry {
    Allocation allocation;
    Interval interval;
    SparseBits saturated;
    ClusterLoad load;
  };

  [[nodiscard]] Mask free_units(const NodeSlice& slice, Interval interval) const;
  [[nodiscard]] Entry make_entry(const Allocation& allocation, Interval interval) const;
  void apply(const Entry& entry, std::int32_t sign);
  void apply(const Change& change);
  SharedNode& share(Index node);

  const ResourceGraph* graph_;
  std::vector<Lane> used_;
  std::vector<Lane> whole_;
  std::vector<Lane> saturated_;
  std::vector<std::unique_ptr<SharedNode>> shared_;
  Lane never_used_;
  std::vector<Change> changes_;
  std::unordered_map<Occupancy, Entry> entries_;
  std::uint64_t entries_made_ = 0;
  Time horizon_{};
};

}  // namespace tutti::match
