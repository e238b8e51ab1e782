// What the demands of one job have taken so far, in one attempt to place them all. Each demand's FreePool
// reads the log when its turn comes, and so keeps clear of the demands that overlap it in time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/resource_graph.hpp"

namespace tutti::match {

class AllocationLog {
 public:
  struct Entry {
    Interval interval;  // of the demand that took this
    Word nodes;         // nodes taken whole; if there are none, `slice` was taken
    NodeSlice slice;
    // The job has every core of the slice's node through this interval, which may be empty.
    Interval without_cores{never, Time::min()};
  };

  explicit AllocationLog(const ResourceGraph& graph) : graph_(graph) {}

  void add_nodes(Interval interval, Word nodes) { entries_.push_back({interval, nodes}); }
  void add_slice(Interval interval, const NodeSlice& slice);

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  // The places in entries() of the node's slices.
  [[nodiscard]] std::span<const std::size_t> slices_of(Index node) const;

 private:
  struct SharedNode {
    std::vector<std::size_t> slices;
    std::int64_t cores = 0;
    Interval common{Time::min(), never};  // to all the demands that have a slice
  };

  const ResourceGraph& graph_;
  std::vector<Entry> entries_;
  std::unordered_map<Index, SharedNode> shared_;
};

}  // namespace tutti::match
