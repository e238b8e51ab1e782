// Why a job could not start at some time. A search notes many causes as these small values, and only the few
// that a user will see are turned into text.
#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "broker/placement/limit_calendar.hpp"
#include "broker/placement/probe_cache.hpp"

namespace tutti::broker {
namespace cause {

// A cluster has no window for this group of parts.
struct NoRoom {
  const PartGroup* group = nullptr;
  bool operator==(const NoRoom&) const = default;
};

// None of the clusters that the part may use is up.
struct NoCluster {
  std::size_t part = 0;
  bool operator==(const NoCluster&) const = default;
};

// The clusters together have too few nodes for a split part, under the rules of its split.
struct CannotSplit {
  std::size_t part = 0;
  bool operator==(const CannotSplit&) const = default;
};

// The job would exceed a limit of its bank or user, or a link's bandwidth.
struct OverLimit {
  const LimitCalendar* calendar = nullptr;
  bool permanent = false;  // it would do so even with no other job
  bool operator==(const OverLimit&) const = default;
};

// The job would be outside its queue's bounds on size.
struct WrongSize {
  Size size;
  bool operator==(const WrongSize&) const = default;
};

// No route between two clusters meets the needs of one of the job's links.
struct NoRoute {
  std::size_t link = 0;
  std::size_t from = 0;  // indexes into the request's clusters
  std::size_t to = 0;
  bool permanent = false;  // there would be none even with no other job
  bool operator==(const NoRoute&) const = default;
};

}  // namespace cause

using Cause = std::variant<cause::NoRoom, cause::NoCluster, cause::CannotSplit, cause::OverLimit,
                           cause::WrongSize, cause::NoRoute>;

// Describes a cause for the user. `start` is the later time at which the job does fit, or never.
Blocker to_blocker(const Cause& cause, const SearchRequest& request, Time start);

Blocker cluster_down_blocker(const std::string& cluster, const std::string& part = "");
// Says that none of the clusters that the part may use is up.
Blocker no_cluster_blocker(const PartSpec& part);

}  // namespace tutti::broker
