#include "agent/backends/batch/garbage_collector.hpp"

#include <algorithm>

#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

// A running job is cancelled only after this long. A shepherd whose part is over exits by itself, and the
// batch system then records its exit code.
constexpr Seconds time_to_leave{5};

// A call that timed out can still take effect, so a part's mark is kept for this long
// after the part was last seen.
constexpr Seconds mark_retention{120};

// A failure is ignored, because the job or reservation shows again in the next read and is tried again.
template <class Call>
bool succeeds(Call call) {
  try {
    call();
    return true;
  } catch (const SiteError&) {
    return false;
  }
}

}  // namespace

GarbageCollector::GarbageCollector(BatchSystem& batch_system, const SiteMarks& marks)
    : batch_system_(batch_system), stored_marks_(marks) {
  for (const PartId& id : marks.list()) marks_[id];
}

std::vector<PartId> GarbageCollector::mark(const DesiredState& desired_state) {
  for (const auto& [key, desired] : desired_state) {
    for (std::size_t part = 0; part < desired.parts.size(); ++part) {
      if (!marks_.contains({key, part})) stored_marks_.add({key, part});
      marks_[{key, part}].last_seen = never;
    }
  }
  std::vector<PartId> marked;
  marked.reserve(marks_.size());
  for (const auto& [id, mark] : marks_) marked.push_back(id);
  return marked;
}

bool GarbageCollector::collect(const SiteState& site, const std::set<PartId>& wanted_jobs,
                               const std::set<PartId>& wanted_reservations, Time now) {
  leftovers_.clear();
  bool acted = cancel_unwanted_jobs(site, wanted_jobs, now);
  for (const NativeReservation& reservation : site.reservations) {
    if (wanted_reservations.contains(reservation.id)) continue;
    marks_[reservation.id].last_seen = now;
    const bool in_use = std::ranges::count(leftovers_, reservation.id, &NativeReservation::id) > 0;
    const bool gone = !in_use && succeeds([&] { batch_system_.unreserve(reservation); });
    if (!gone) leftovers_.push_back(reservation);
    acted |= gone;
  }
  for (auto& [id, mark] : marks_) mark.last_seen = std::min(mark.last_seen, now);
  std::erase_if(marks_, [&](const auto& entry) {
    if (now < entry.second.last_seen + mark_retention) return false;
    stored_marks_.remove(entry.first);
    return true;
  });
  return acted;
}

bool GarbageCollector::cancel_unwanted_jobs(const SiteState& site, const std::set<PartId>& wanted, Time now) {
  bool acted = false;
  for (const NativeJob& job : site.jobs) {
    if (wanted.contains(job.part) || job.state >= NativeJob::State::completing) continue;
    MarkedPart& mark = marks_[job.part];
    mark.last_seen = now;
    mark.unwanted_since = std::min(mark.unwanted_since, now);
    const bool running = job.state == NativeJob::State::running;
    const bool cancelled = (!running || now >= mark.unwanted_since + time_to_leave) &&
                           succeeds([&] { batch_system_.cancel(job); });
    if (running || !cancelled) leftovers_.push_back({job.part, job.ranks, job.interval});
    acted |= cancelled;
  }
  return acted;
}

bool GarbageCollector::has_leftover_on(const ReservationGroup& group) const {
  return std::ranges::any_of(leftovers_, [&group](const NativeReservation& leftover) {
    return leftover.interval.overlaps({group.opens, group.interval.end}) &&
           ranks_overlap(parse_idset(leftover.ranks), group.ranks);
  });
}

}  // namespace tutti::agent
