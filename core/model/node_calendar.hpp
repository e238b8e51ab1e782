// A cluster's calendar reduced to what matters to jobs that take whole nodes. An agent gives the broker one,
// so that the broker can plan many such jobs without asking about each. It names no host, job or user.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/size.hpp"
#include "core/model/time.hpp"

namespace tutti {

// A larger calendar would take too long to copy.
inline constexpr std::int64_t most_nodes_in_a_copy = 32'768;
inline constexpr std::int64_t most_entries_in_a_copy = 8192;

// Some or all of each of these nodes is taken.
struct BusyNodes {
  std::string ranks;  // an id set
  Interval interval;

  TUTTI_FIELDS(ranks, interval)
};

struct NodeCalendar {
  std::string ranks;  // of all the nodes
  Interval lifetime;
  Time horizon{};     // see Matcher::forget_before
  bool tight = true;  // the match policy is `tight`, rather than `low`
  std::vector<BusyNodes> busy;

  TUTTI_FIELDS(ranks, lifetime, horizon, tight, busy)
};

// Says that a demand needs any `count` of these nodes, whole, and nothing else.
struct WholeNodes {
  std::string ranks;
  std::int64_t count = 0;
  Size each;

  TUTTI_FIELDS(ranks, count, each)
};

}  // namespace tutti
