#include "agent/backends/batch/sweeper.hpp"

#include <algorithm>

#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

// A shepherd whose part is over leaves by itself, and the site then records its exit code.
constexpr Seconds time_to_leave{5};

// A call that timed out can still take effect, so a name is watched for this long after it was last seen.
constexpr Seconds afterlife{120};

// Whatever fails here shows in the next survey, and is tried again.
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

Sweeper::Sweeper(BatchSystem& scheduler, const Spool& spool) : scheduler_(scheduler), spool_(spool) {
  for (const PartId& id : spool.marks()) marks_[id];
}

std::vector<PartId> Sweeper::mark(const Wishes& wishes) {
  for (const auto& [key, wish] : wishes) {
    for (std::size_t part = 0; part < wish.parts.size(); ++part) {
      if (!marks_.contains({key, part})) spool_.mark({key, part});
      marks_[{key, part}].last_seen = never;
    }
  }
  std::vector<PartId> marked;
  marked.reserve(marks_.size());
  for (const auto& [id, mark] : marks_) marked.push_back(id);
  return marked;
}

bool Sweeper::sweep(const Survey& survey, const std::set<PartId>& wanted_jobs,
                    const std::set<PartId>& wanted_reservations, Time now) {
  leftovers_.clear();
  bool acted = sweep_jobs(survey, wanted_jobs, now);
  for (const Reservation& reservation : survey.reservations) {
    if (wanted_reservations.contains(reservation.id)) continue;
    marks_[reservation.id].last_seen = now;
    const bool in_use = std::ranges::count(leftovers_, reservation.id, &Reservation::id) > 0;
    const bool gone = !in_use && succeeds([&] { scheduler_.unreserve(reservation.id); });
    if (!gone) leftovers_.push_back(reservation);
    acted |= gone;
  }
  for (auto& [id, mark] : marks_) mark.last_seen = std::min(mark.last_seen, now);
  std::erase_if(marks_, [&](const auto& entry) {
    if (now < entry.second.last_seen + afterlife) return false;
    spool_.unmark(entry.first);
    return true;
  });
  return acted;
}

bool Sweeper::sweep_jobs(const Survey& survey, const std::set<PartId>& wanted, Time now) {
  bool acted = false;
  for (const NativeJob& job : survey.jobs) {
    if (wanted.contains(job.part) || job.state >= NativeJob::State::completing) continue;
    Mark& mark = marks_[job.part];
    mark.last_seen = now;
    mark.unwanted_since = std::min(mark.unwanted_since, now);
    const bool running = job.state == NativeJob::State::running;
    const bool cancelled =
        (!running || now >= mark.unwanted_since + time_to_leave) && succeeds([&] { scheduler_.cancel(job); });
    if (running || !cancelled) leftovers_.push_back({job.part, job.ranks, job.interval});
    acted |= cancelled;
  }
  return acted;
}

bool Sweeper::is_in_the_way(const ReservationGroup& party) const {
  return std::ranges::any_of(leftovers_, [&party](const Reservation& leftover) {
    return leftover.interval.overlaps({party.opens, party.interval.end}) &&
           share_a_rank(parse_idset(leftover.ranks), party.ranks);
  });
}

}  // namespace tutti::agent
