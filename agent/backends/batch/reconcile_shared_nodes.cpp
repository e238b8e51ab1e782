// The reconciler's work for parts that leave the rest of their nodes to other jobs.
//
// Such a part gets a partial reservation if the batch system can hold all that it needs, and else its nodes
// whole. Whole reservations overlap, so the agent's jobs still share those nodes, as the ledger has counted.
// But a job in one may take any core, even one of a partial reservation. So a partial reservation that comes
// to overlap another is replaced by a whole one. Once a job runs it holds its own resources, and the site
// gets the rest of the node back.
#include <fmt/core.h>

#include <algorithm>

#include "agent/backends/batch/reconciler.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {

bool Reconciler::has_started(const ReservationGroup& group, const BookingInPass& booking) const {
  return std::ranges::all_of(group.parts, [&](std::size_t part) {
    const NativeJob* job = job_of(part, booking);
    return booking.desired.parts[part].over || (job != nullptr && job->has_nodes());
  });
}

// Returns whether a call was made. There is only one try, since the batch system chooses the cores and may
// find none that are free throughout.
bool Reconciler::try_to_reserve_partly(NativeReservation wanted, const ReservationGroup& group,
                                       const BookingInPass& booking) {
  CallAttempts& attempts = booking.progress.attempts[fmt::format("reserve {} partly", wanted.id.part)];
  std::vector<const BookedPart*> parts;
  parts.reserve(group.parts.size());
  for (const std::size_t part : group.parts) parts.push_back(&booking.booked(part));
  const auto keeps_to_its_cores = [](const NativeReservation* other) {
    return other->partial && !other->overlaps;
  };
  if (!group.shares_nodes || group.overlaps_sibling || attempts.calls > 0 ||
      snapshot_.reservation(wanted.id) != nullptr ||
      !std::ranges::all_of(overlapped_by(group, booking), keeps_to_its_cores) ||
      !batch_system_.can_reserve_partly(parts))
    return false;

  wanted.partial = true;
  try_call(attempts, [&] {
    batch_system_.reserve_partly(wanted, snapshot_.hosts_of(group.ranks), booking.progress.account, parts);
    snapshot_.add_new(wanted);
  });
  return true;
}

// Returns whether the group's jobs can be submitted and admitted.
bool Reconciler::keep_partly_reserved(const NativeReservation& partial, const ReservationGroup& group,
                                      const BookingInPass& booking) {
  const NativeReservation* newest = snapshot_.reservation(partial.id);
  if (newest != &partial) {
    remove_reservation(partial, newest, group, booking);
    return true;
  }
  const bool holds_enough = !partial.overlaps && partial.ranks == to_idset(group.ranks) &&
                            partial.interval.start <= std::max(group.interval.start, now_) &&
                            partial.interval.end >= group.interval.end;
  if (!holds_enough && !booking.progress.failed.contains(partial.id.part))
    make_reservation(group, booking, booking.attempts_to_reserve(group));
  return holds_enough;
}

void Reconciler::give_back_the_rest(const ReservationGroup& group, const BookingInPass& booking) {
  const bool extended = std::ranges::any_of(group.parts, [&](std::size_t part) {
    return booking.desired.parts[part].kept_until > booking.booked(part).interval.end;
  });
  // The batch system may have promised the job's cores to a later reservation.
  for (const NativeReservation* other : overlapped_by(group, booking)) {
    if (extended && other->partial && !other->overlaps)
      try_call(booking.progress.attempts["overlap " + label_of(other->id)],
               [&] { batch_system_.allow_overlap(*other); });
  }
  const NativeReservation* actual = snapshot_.reservation(booking.id(group.parts.front()));
  if (actual != nullptr && (!actual->partial || actual->interval.end < group.interval.end))
    remove_reservation(*actual, nullptr, group, booking);
}

// The reservation's jobs move to `successor`, or to no reservation. If that fails, the reservation stays.
void Reconciler::remove_reservation(const NativeReservation& reservation, const NativeReservation* successor,
                                    const ReservationGroup& group, const BookingInPass& booking) {
  const std::string purpose = fmt::format("remove {} {}", reservation.id.part, reservation.partial);
  try_call(booking.progress.attempts[purpose], [&] {
    for (const std::size_t part : group.parts) {
      const NativeJob* job = job_of(part, booking);
      if (job != nullptr && job->state < NativeJob::State::completing &&
          job->in_partial_reservation == reservation.partial)
        batch_system_.move_job(*job, successor);
    }
    batch_system_.unreserve(reservation);
  });
}

}  // namespace tutti::agent
