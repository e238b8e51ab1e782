// What a cluster can say of its calendar without allocating.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/time.hpp"

namespace tutti {

// A stretch, at least as long as the job, through which one fixed choice of resources is free, and which
// lies inside no other window. In a list of windows, starts and ends therefore both rise.
using Window = Interval;

// The first windows of a search. Those that start at or after `known_until` are on later pages.
struct WindowPage {
  std::vector<Window> windows;
  Time known_until = never;
  bool exact = true;  // false if a bounded search may have missed some

  TUTTI_FIELDS(windows, known_until, exact)
};

// Of equally long windows, the first.
std::optional<Window> longest_of(std::span<const Window> windows);

// The windows in which both lists leave room for `duration`.
std::vector<Window> intersect(std::span<const Window> left, std::span<const Window> right, Seconds duration);

// The most whole nodes that a part could have if its job started at `from`, or later up to the next step.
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

// No more than this many whole nodes, and cores on any nodes, are free from now until `until`.
struct VacancyStep {
  Time until{};
  std::int64_t nodes = 0;
  std::int64_t cores = 0;

  TUTTI_FIELDS(until, nodes, cores)
};

// In order of `until`. Nothing stays free past the last step.
using Vacancy = std::vector<VacancyStep>;

}  // namespace tutti
