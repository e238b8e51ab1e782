// Rules out starting now from what clusters have already told, so that a long queue costs few probes.
#pragma once

#include <cstddef>
#include <optional>

#include "broker/engine/waiting_line.hpp"

namespace tutti::broker {

struct Hindrance {
  enum class Kind { not_before, limit, room };

  Kind kind = Kind::room;
  std::size_t part = 0;
  const LimitCalendar* calendar = nullptr;
};

// Nothing if the job might start now: only a probe can tell that it does.
std::optional<Hindrance> screen(World& world, const WaitingLine& line, const Tracked& job);

Reason reason_from(const Hindrance& hindrance, const Tracked& job);

std::size_t signature_of(const Job& job);

// Calls `visit` with each cluster that the part may use, until it returns true.
template <class Visit>
bool any_cluster(World& world, const Need& need, Visit visit) {
  for (const Cluster* cluster : need.clusters) {
    if (visit(*cluster)) return true;
  }
  if (!need.clusters.empty()) return false;
  for (const auto& [name, cluster] : world.federation.clusters()) {
    if (visit(cluster)) return true;
  }
  return false;
}

// The latest of the times at which its clusters could start anything, so any start by then is "now".
Time latest_soonest(World& world, const Tracked& job);

}  // namespace tutti::broker
