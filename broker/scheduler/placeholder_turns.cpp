#include "broker/scheduler/placeholder_turns.hpp"

#include <algorithm>
#include <utility>

namespace tutti::broker {

std::optional<PlaceholderTurns::Conflict> PlaceholderTurns::conflict(JobId id, const Plan& draft) const {
  std::optional<Conflict> first_shared;
  for (const ClusterBooking& booking : draft.bookings) {
    if (!booking.placeholder) continue;
    for (const auto& [other, clusters] : gathering_) {
      const auto shared = clusters.find(booking.cluster);
      if (other == id || shared == clusters.end()) continue;
      if (shared->second) return Conflict{other, booking.cluster};
      if (first_shared && first_shared->cluster != booking.cluster) return first_shared;
      first_shared = Conflict{other, booking.cluster};
    }
  }
  return std::nullopt;
}

bool PlaceholderTurns::update(const Job& job) {
  if (!job.is_pending() || !job.is_booked() || !job.plan()->has_placeholders())
    return gathering_.erase(job.id) > 0;

  Clusters clusters;
  for (const ClusterBooking& booking : job.plan()->bookings) {
    if (booking.placeholder) clusters[booking.cluster] = booking.has_placeholders_sent();
  }
  const Clusters before = std::exchange(gathering_[job.id], clusters);
  return std::ranges::any_of(before, [&](const auto& was) {
    const auto is = clusters.find(was.first);
    return is == clusters.end() || (was.second && !is->second);
  });
}

}  // namespace tutti::broker
