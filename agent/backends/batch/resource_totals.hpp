// Flattens a part's nested resource request into the totals that a batch system's options take.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/backend_messages.hpp"

namespace tutti::agent {

// Totals over the whole part. A resource that the request does not name is 0.
struct ResourceTotals {
  std::int64_t nodes = 0;
  bool whole = false;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_mb = 0;
  Amounts gres;  // other than GPUs, named as in TaskRequest::gres

  // One node's share of a total, rounded up.
  [[nodiscard]] std::int64_t each(std::int64_t total) const { return (total + nodes - 1) / nodes; }
  bool operator==(const ResourceTotals&) const = default;
};

// The first gives the least that the request accepts. The second follows the part's grant, if it has one.
ResourceTotals totals_of(const ResourceRequest& request);
ResourceTotals totals_of(const BookedPart& part);

// Whether the part asks only for cores or slots, on whichever nodes they fit.
bool names_no_node(const BookedPart& part);
// Whether such a part was granted several nodes. A batch system cannot be told how much to take from each.
bool is_spread(const BookedPart& part);

// Whether the batch system may give the part fewer nodes than it was granted.
bool may_get_fewer_nodes(const BookedPart& part);

}  // namespace tutti::agent
