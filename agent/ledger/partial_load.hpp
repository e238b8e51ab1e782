// Places the site's own jobs that have only part of a node, or some licences. Only their amounts are known,
// so they are given whichever units the federation has not booked. Counts then come out right, whichever
// units the batch system really chose.
#pragma once

#include <span>
#include <vector>

#include "agent/ledger/site_view.hpp"
#include "core/match/allocation.hpp"

namespace tutti::agent {

struct PartialLoad {
  const SiteLoad* load = nullptr;  // it has a `use`
  Interval taken;                  // before its cleanup
};

struct BookedSlices {
  std::span<const match::NodeSlice> slices;
  Interval interval;
};

struct PlacedLoads {
  struct Block {
    Allocation allocation;
    Interval interval;
  };
  // A node, or a licence, of which the load and the bookings together need more than there is.
  struct Overbooked {
    Allocation allocation;
    Interval interval;
    const SiteLoad* load = nullptr;
  };

  std::vector<Block> blocks;
  std::vector<Overbooked> overbooked;
};

PlacedLoads place_partial_loads(const ResourceGraph& graph, std::span<const PartialLoad> loads,
                                std::span<const BookedSlices> booked);

}  // namespace tutti::agent
