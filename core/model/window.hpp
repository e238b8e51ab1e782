// What a cluster can say about its calendar without allocating anything: when a job would
// fit, and how much is free.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/time.hpp"

namespace tutti {

// An interval, at least as long as the job, through which one fixed choice of resources is free, and which
// lies inside no other window. In a list of windows, starts and ends therefore both rise.
using Window = Interval;

// The first windows that a search found. Windows that start at or after `known_until` are on later pages.
struct WindowPage {
  std::vector<Window> windows;
  Time known_until = never;
  bool exact = true;  // false if a bounded search may have missed some

  TUTTI_FIELDS(windows, known_until, exact)
};

// Returns the longest window, or the first of several that are equally long.
std::optional<Window> longest_of(std::span<const Window> windows);

// The windows in which both lists leave room for `duration`.
std::vector<Window> intersect(std::span<const Window> left, std::span<const Window> right, Seconds duration);

// The most whole nodes that a part could have if its job started at `from`, or at any later time before
// the next step's `from`.
struct CapacityStep {
  Time from{};
  std::int64_t nodes = 0;

  TUTTI_FIELDS(from, nodes)
};

struct CapacityPage {
  std::vector<CapacityStep> steps;
  Time known_until = never;

  TUTTI_FIELDS(steps, known_until)
};

// An upper bound on the whole nodes, and the cores on any nodes, that stay free from now until `until`.
struct VacancyStep {
  Time until{};
  std::int64_t nodes = 0;
  std::int64_t cores = 0;

  TUTTI_FIELDS(until, nodes, cores)
};

// The steps are in order of `until`. Nothing stays free past the last step.
using Vacancy = std::vector<VacancyStep>;

}  // namespace tutti
