// The reconciler's work on exclusive reservations, which wait to be confirmed and can never overlap. Where
// two of the agent's would meet, one of them gives up time that its jobs do not need.
#include <algorithm>

#include "agent/backends/batch/reconciler.hpp"
#include "core/model/idset.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

// Returns whether the group's jobs can be submitted.
bool Reconciler::keep_exclusively_reserved(const NativeReservation& actual, const ReservationGroup& group,
                                           const BookingInPass& booking) {
  CallAttempts& attempts = booking.attempts_to_reserve(group);
  if (actual.unconfirmed) {
    watch_at(net::wall_clock() + batch_system_.watch_interval());
    if (now_ <= actual.interval.start) return false;
    attempts.error = SiteError(
        "the scheduler did not confirm it before its start; the site may need a longer "
        "start-early in its agent's file",
        SiteError::Kind::refused, "unconfirmed");
    CallAttempts once;
    try_call(once, [&] { batch_system_.unreserve(actual); });
    return false;
  }

  NativeReservation wanted = actual;
  wanted.interval.end = group.interval.end;
  // An earlier stage has ended, or the site has moved the reservation.
  if (const Time soonest = std::max(group.interval.start, now_ + shortest_notice);
      actual.interval.start > soonest && !collector_.has_leftover_on(group))
    wanted.interval.start = soonest;
  if (wanted.interval == actual.interval) {
    attempts = {};
  } else {
    try_call(attempts, [&] {
      make_way_for(wanted);
      batch_system_.retime(actual, wanted.interval);
    });
  }
  return true;
}

// A reservation that is being replaced keeps the site's jobs off its nodes until the new one opens. A later
// one has opened early only in case one of the site's jobs came before it.
void Reconciler::make_way_for(const NativeReservation& wanted) {
  const Ranks ranks = parse_idset(wanted.ranks);
  const auto [start, end] = wanted.interval;
  for (const NativeReservation& other : snapshot_.site().reservations) {
    if (other.id == wanted.id || !other.interval.overlaps(wanted.interval) ||
        !ranks_overlap(parse_idset(other.ranks), ranks))
      continue;
    if (std::ranges::count(being_replaced_, &other) > 0) {
      other.interval.start < start ? batch_system_.retime(other, {other.interval.start, start})
                                   : batch_system_.unreserve(other);
    } else if (other.interval.start > start && other.interval.end > end) {
      batch_system_.retime(other, {end, other.interval.end});
    }
  }
}

}  // namespace tutti::agent
