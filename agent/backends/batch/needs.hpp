// A booking in the flat terms that a batch scheduler takes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/backend_messages.hpp"

namespace tutti::agent {

// Totals over the part. What its request does not name is 0.
struct Needs {
  std::int64_t nodes = 0;
  bool whole = false;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_mb = 0;

  // A total's share of one node, rounded up.
  [[nodiscard]] std::int64_t each(std::int64_t total) const { return (total + nodes - 1) / nodes; }
  bool operator==(const Needs&) const = default;
};

Needs needs_of(const Request& request);
Needs needs_of(const BookedPart& part);

// Whether it asks for slots, on whichever nodes they fit.
bool names_no_node(const BookedPart& part);
// Such slots, granted over several nodes. A scheduler cannot be told how many to take from each.
bool is_spread(const BookedPart& part);

}  // namespace tutti::agent
