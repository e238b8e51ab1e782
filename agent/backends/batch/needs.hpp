// A booking in the flat terms that a batch scheduler takes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ledger/orders.hpp"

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

Needs needs_of(const ContractPart& part);

// Whether it asks for slots, on whichever nodes they fit.
bool names_no_node(const ContractPart& part);
// Such slots, granted over several nodes. A scheduler cannot be told how many to take from each.
bool is_spread(const ContractPart& part);

// Parts that need one reservation between them, since schedulers refuse two that overlap.
struct Party {
  std::vector<std::size_t> parts;  // in order
  std::vector<std::int64_t> ranks;
  Interval interval;
};

// Each part has its nodes through `stretches`, one a part.
std::vector<Party> parties_of(const Contract& contract, std::span<const Interval> stretches);

// Where parties overlap on a node, the later one begins when the earlier one ends.
std::vector<Party> one_after_another(std::vector<Party> parties);

// Both are in rising order.
bool share_a_rank(std::span<const std::int64_t> left, std::span<const std::int64_t> right);

}  // namespace tutti::agent
