#include "agent/ledger/partial_load.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/match/node_filler.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

// The load and the bookings on one node, or on the licences.
struct NodeUsers {
  std::vector<PartialLoad> loads;
  std::vector<BookedSlices> booked;
};

std::map<match::Index, NodeUsers> users_by_node(const ResourceGraph& graph,
                                                std::span<const PartialLoad> loads,
                                                std::span<const BookedSlices> booked) {
  std::map<match::Index, NodeUsers> users;
  for (const PartialLoad& partial : loads) {
    if (partial.load->ranks.empty()) users[graph.outer_index()].loads.push_back(partial);
    for (const std::int64_t rank : parse_idset(partial.load->ranks)) {
      if (const auto node = graph.names().ranked(rank)) users[*node].loads.push_back(partial);
    }
  }
  for (const BookedSlices& part : booked) {
    match::each_shared_node(part.slices, [&](match::Index node, std::span<const match::NodeSlice> slices) {
      if (const auto found = users.find(node); found != users.end())
        found->second.booked.push_back({slices, part.interval});
    });
  }
  return users;
}

// All of the node, or all of each licence that the load has some of.
Allocation everything_shared_with(const ResourceGraph& graph, match::Index node, Allocation load) {
  if (node != graph.outer_index()) return {.whole = {{match::word_of(node), match::mask_of(node)}}};
  for (match::NodeSlice& slice : load.slices) slice.pool.amount = largest_amount;
  return load;
}

// No booking on the node begins or ends within `period`.
void place_in_period(const ResourceGraph& graph, match::Index node, const NodeUsers& users, Interval period,
                     PlacedLoads& placed) {
  std::vector<match::NodeSlice> booked;
  for (const auto& [slices, interval] : users.booked) {
    if (interval.overlaps(period)) booked.insert(booked.end(), slices.begin(), slices.end());
  }
  match::NodeFiller filler(graph, node, booked);
  // A load that is being cleaned up, or that may be smaller than it seems, proves no conflict. It goes last.
  for (const bool certain : {true, false}) {
    for (const auto& [load, taken] : users.loads) {
      const Interval busy{std::max(taken.start, period.start),
                          std::min(after(taken.end, load->cleanup), period.end)};
      if (busy.start >= busy.end ||
          certain != (load->displaces && load->use->exact && taken.overlaps(period)))
        continue;
      auto [allocation, is_short] = filler.take(load->use->cpus, load->use->amounts);
      if (is_short && certain)
        placed.overbooked.push_back({everything_shared_with(graph, node, allocation),
                                     {busy.start, std::min(taken.end, period.end)},
                                     load});
      if (!allocation.empty()) placed.blocks.push_back({std::move(allocation), busy});
    }
  }
}

}  // namespace

PlacedLoads place_partial_loads(const ResourceGraph& graph, std::span<const PartialLoad> loads,
                                std::span<const BookedSlices> booked) {
  PlacedLoads placed;
  for (auto& [node, users] : users_by_node(graph, loads, booked)) {
    // The longest goes first, so that the units which come free first lie together.
    std::ranges::stable_sort(users.loads, std::greater{},
                             [](const PartialLoad& load) { return load.taken.end; });
    std::set<Time> edges{never};
    for (const BookedSlices& part : users.booked) edges.insert({part.interval.start, part.interval.end});
    for (Time from{}; const Time until : edges)
      place_in_period(graph, node, users, {std::exchange(from, until), until}, placed);
  }
  return placed;
}

}  // namespace tutti::agent
