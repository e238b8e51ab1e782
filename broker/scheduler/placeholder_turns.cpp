#include "broker/scheduler/placeholder_turns.hpp"

#include <algorithm>
#include <utility>

namespace tutti::broker {

std::optional<PlaceholderTurns::Conflict> PlaceholderTurns::conflict(JobId id, const Plan& draft) const {
  std::optional<Conflict> first_shared;
  for (const ClusterBooking& booking : draft.bookings) {
    if (!booking.placeholder) continue;
    for (const auto& [other, turn] : gathering_) {
      const auto sent = turn.sent.find(booking.cluster);
      if (other == id || sent == turn.sent.end()) continue;
      if (sent->second || draft.end() > turn.due) return Conflict{other, booking.cluster};
      if (first_shared && first_shared->cluster != booking.cluster) return first_shared;
      first_shared = Conflict{other, booking.cluster};
    }
  }
  return std::nullopt;
}

bool PlaceholderTurns::update(const Job& job) {
  if (!job.is_pending() || !job.is_booked() || !job.plan()->has_placeholders())
    return gathering_.erase(job.id) > 0;

  Turn turn{.due = job.plan()->start};
  for (const ClusterBooking& booking : job.plan()->bookings) {
    if (booking.placeholder) turn.sent[booking.cluster] = booking.has_placeholders_sent();
  }
  const Turn before = std::exchange(gathering_[job.id], turn);
  return std::ranges::any_of(before.sent, [&](const auto& was) {
    const auto is = turn.sent.find(was.first);
    return is == turn.sent.end() || (was.second && !is->second);
  });
}

}  // namespace tutti::broker
