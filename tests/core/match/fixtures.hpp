// Short ways to write clusters, requests and times.
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "core/match/matcher.hpp"
#include "tests/core/match/clusters.hpp"

namespace tutti {

inline void PrintTo(const Interval& interval, std::ostream* out) {
  *out << '[' << interval.start.time_since_epoch().count() << ", " << interval.end.time_since_epoch().count()
       << ')';
}

inline void PrintTo(const Size& size, std::ostream* out) {
  *out << size.nodes << " nodes, " << size.cores << " cores, " << size.gpus << " GPUs";
}

constexpr Time at(std::int64_t seconds) { return Time{Seconds{seconds}}; }
constexpr Interval span(std::int64_t start, std::int64_t end) { return {at(start), at(end)}; }
constexpr Interval from(std::int64_t start) { return {at(start), never}; }

template <class Spec>
Matcher matcher_for(const Spec& spec, MatchPolicy policy = MatchPolicy::low) {
  return Matcher(std::make_shared<const ResourceGraph>(spec), policy);
}

inline Resource some(std::string type, Count count, std::vector<Resource> with = {}) {
  return {.type = std::move(type), .count = count, .with = std::move(with)};
}

inline Resource exclusive(Resource resource) {
  resource.exclusive = true;
  return resource;
}

inline ResourceRequest among(ResourceRequest request, std::string hosts) {
  constrain(request, {.op = Constraint::Op::hostlist, .values = {std::move(hosts)}});
  return request;
}

inline Demand lasting(std::int64_t length, ResourceRequest request, std::int64_t offset = 0) {
  return {std::move(request), Seconds{offset}, Seconds{length}};
}

using Demands = std::vector<Demand>;

// Books the request from time 0 to 100, and returns what it got. Throws if it does not fit.
inline Grant allocate(Matcher& matcher, const ResourceRequest& request) {
  const auto allocation = matcher.match_at(Demands{lasting(100, request)}, at(0)).value().allocations.front();
  matcher.occupy(allocation, span(0, 100));
  return matcher.describe(allocation);
}

inline bool fits_now(const Matcher& matcher, const ResourceRequest& request) {
  return matcher.match_at(Demands{lasting(100, request)}, at(0)).has_value();
}

}  // namespace tutti
