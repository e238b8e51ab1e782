// Chooses units for jobs of which only the amounts are known, as they are of a site's own jobs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/task_request.hpp"

namespace tutti::match {

// Fills one node, or the pools outside all nodes, from the top down. The matcher works from the bottom up.
class NodeFiller {
 public:
  // `booked` are slices of that node, which the jobs must keep clear of.
  NodeFiller(const ResourceGraph& graph, Index node, std::span<const NodeSlice> booked);

  struct Taken {
    Allocation allocation;
    bool short_of_booked = false;  // it ran short of something of which some is booked
  };

  // Takes as much as is left of these hardware threads, and of these amounts by the names of their types.
  Taken take(std::int64_t cpus, const Amounts& amounts);

 private:
  void take_type(TypeId type, std::int64_t amount, Taken& taken);
  [[nodiscard]] bool touches(const Bits& units, Index unit) const;

  const ResourceGraph& graph_;
  Index node_;
  const UnitTree& unit_tree_;
  Bits booked_;
  Bits busy_;
  std::vector<Pool> booked_pools_;
  std::vector<Pool> free_pools_;
};

}  // namespace tutti::match
