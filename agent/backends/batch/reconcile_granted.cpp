// The reconciler's work for parts in reservations that the site has granted. The agent never changes those,
// so all that it decides is when to submit each job.
#include <algorithm>

#include "agent/backends/batch/reconciler.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

// A job is submitted only just before it is due. While it is pending, Slurm would not let the site delete the
// reservation, and would hold the job if it were for a later repeat than the next.
bool Reconciler::is_due_for_submission(const ReservationGroup& group, const BookingInPass& booking) {
  const Time due = group.interval.start - settings_.overhead.early;
  const auto has_job = [&](std::size_t part) { return job_of(part, booking) != nullptr; };
  if (now_ >= due || group.takes_over || std::ranges::any_of(group.parts, has_job)) return true;
  watch_at(due);
  return false;
}

// An ordinary user can wake nodes only with a job. So the part's own job begins early enough for them to
// boot, unless another part needs them first.
void Reconciler::start_early_to_wake_nodes(std::vector<BookingInPass>& bookings) const {
  const auto has_predecessor = [&](const ReservationGroup& group) {
    return std::ranges::any_of(bookings, [&](const BookingInPass& other) {
      return std::ranges::any_of(other.schedule.groups, [&](const ReservationGroup& earlier) {
        return earlier.interval.start < group.interval.start && !other.is_over(earlier) &&
               ranks_overlap(earlier.ranks, group.ranks);
      });
    });
  };
  for (BookingInPass& booking : bookings) {
    for (ReservationGroup& group : booking.schedule.groups) {
      if (!snapshot_.due_to_wake(group).empty() && !has_predecessor(group))
        booking.schedule.take_over(group, now_);
    }
  }
}

}  // namespace tutti::agent
