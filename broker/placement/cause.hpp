// Why a job could not start at some time. Searches note these cheaply, and few are ever put into words.
#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "broker/placement/limit_calendar.hpp"
#include "broker/placement/probe_cache.hpp"

namespace tutti::broker {
namespace cause {

struct NoRoom {
  const PartGroup* group = nullptr;
  bool operator==(const NoRoom&) const = default;
};

struct NoCluster {
  std::size_t part = 0;
  bool operator==(const NoCluster&) const = default;
};

struct CannotSplit {
  std::size_t part = 0;
  bool operator==(const CannotSplit&) const = default;
};

struct OverLimit {
  const LimitCalendar* calendar = nullptr;
  bool permanent = false;
  bool operator==(const OverLimit&) const = default;
};

struct WrongSize {
  Size size;
  bool operator==(const WrongSize&) const = default;
};

struct NoRoute {
  std::size_t link = 0;
  std::size_t from = 0;  // clusters
  std::size_t to = 0;
  bool permanent = false;
  bool operator==(const NoRoute&) const = default;
};

}  // namespace cause

using Cause = std::variant<cause::NoRoom, cause::NoCluster, cause::CannotSplit, cause::OverLimit,
                           cause::WrongSize, cause::NoRoute>;

// `start` is when the job was found to fit after all, or never.
Blocker to_blocker(const Cause& cause, const SearchRequest& request, Time start);

}  // namespace tutti::broker
