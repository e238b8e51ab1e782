#include "agent/backends/batch/booking_schedule.hpp"

#include <algorithm>
#include <iterator>

#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

// A follower is a later part of the same booking that needs a part's nodes straight after it. Its job must be
// in the site's queue this long before the earlier part ends, or one of the site's jobs could take the nodes.
constexpr Seconds hand_over{3};

template <class T>
void merge_into(std::vector<T>& sorted, const std::vector<T>& more) {
  std::vector<T> both;
  std::ranges::set_union(sorted, more, std::back_inserter(both));
  sorted = std::move(both);
}

JobOverhead overhead_for(const BookingSpec& booking, const BatchSettings& settings) {
  JobOverhead overhead = settings.overhead;
  overhead.grace = std::max(overhead.grace, booking.grace);
  return overhead;
}

// Where two reservations would overlap on a node, the later one begins when the earlier one ends.
void put_one_after_another(std::vector<ReservationGroup>& groups) {
  std::ranges::stable_sort(groups, {}, [](const ReservationGroup& group) { return group.interval.start; });
  for (auto later = groups.begin(); later != groups.end(); ++later) {
    for (const ReservationGroup& earlier : std::span(groups.begin(), later)) {
      if (!ranks_overlap(earlier.ranks, later->ranks)) continue;
      later->opens = std::max(later->opens, earlier.interval.end);
      later->interval.start = std::max(later->interval.start, later->opens);
    }
  }
}

void note_overlaps(std::vector<ReservationGroup>& groups) {
  for (ReservationGroup& group : groups) {
    group.overlaps_sibling = std::ranges::any_of(groups, [&group](const ReservationGroup& other) {
      return &other != &group && other.opens < group.interval.end && group.opens < other.interval.end &&
             ranks_overlap(other.ranks, group.ranks);
    });
  }
}

}  // namespace

bool ranks_overlap(std::span<const std::int64_t> left, std::span<const std::int64_t> right) {
  return std::ranges::any_of(left,
                             [right](std::int64_t rank) { return std::ranges::binary_search(right, rank); });
}

BookingSchedule::BookingSchedule(const DesiredBooking& desired, std::vector<Ranks> ranks,
                                 const BatchSettings& settings, const SiteTiming& timing) {
  const BookingSpec& booking = *desired.spec;
  const JobOverhead overhead = overhead_for(booking, settings);
  grace = overhead.grace;
  for (std::size_t index = 0; index < booking.parts.size(); ++index) {
    const BookedPart& part = booking.parts[index];
    const Seconds wait = settings.reserve
                             ? overhead.early
                             : booking.idle_limit.value_or(settings.idle_limit) + part.demand.offset;
    parts.push_back({std::move(ranks[index]), part.interval.start - overhead.early,
                     wait + part.interval.length() + grace});
  }
  if (!settings.reserve) return;

  join_parts(desired, never_overlap(timing.reservation_kind));
  for (ReservationGroup& group : groups) {
    group.interval = {group.interval.start - overhead.early, group.interval.end + overhead.late()};
    group.opens = group.interval.start - timing.overrun - timing.epilog;
    group.shares_nodes = std::ranges::all_of(
        group.parts, [&](std::size_t part) { return booking.parts[part].demand.shares_nodes == true; });
  }
  if (timing.reservation_kind == ReservationKind::allocation) {
    put_one_after_another(groups);
    admit_followers_early(booking, settings, timing.epilog);
  } else if (timing.reservation_kind == ReservationKind::exclusive) {
    // A group that is over loses its reservation, and so need not keep the next one waiting.
    std::erase_if(groups, [&](const ReservationGroup& group) {
      return std::ranges::all_of(group.parts, [&](std::size_t part) { return desired.parts[part].over; });
    });
    if (!settings.granted) put_one_after_another(groups);
  } else {
    note_overlaps(groups);
  }
}

// A shared reservation holds all of its parts' nodes for all of their times. The ledger has booked that much
// only if the parts begin together on the same nodes. Other parts share a reservation only where the batch
// system cannot let two overlap.
void BookingSchedule::join_parts(const DesiredBooking& desired, bool whenever_they_meet) {
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Time start = desired.spec->parts[index].interval.start;
    const bool gone = desired.parts[index].over && !whenever_they_meet;
    ReservationGroup joined{
        {index}, parts[index].ranks, {start, gone ? start : desired.parts[index].kept_until}};
    const auto joins = [&](const ReservationGroup& other) {
      return whenever_they_meet
                 ? other.interval.overlaps(joined.interval) && ranks_overlap(other.ranks, joined.ranks)
                 : other.interval.start == start && other.ranks == joined.ranks;
    };
    for (auto other = std::ranges::find_if(groups, joins); other != groups.end();
         other = std::ranges::find_if(groups, joins)) {
      merge_into(joined.parts, other->parts);
      merge_into(joined.ranks, other->ranks);
      joined.interval = {std::min(joined.interval.start, other->interval.start),
                         std::max(joined.interval.end, other->interval.end)};
      groups.erase(other);
    }
    groups.push_back(std::move(joined));
  }
}

// No reservation covers the nodes between a part and its close follower. So the earlier job keeps them until
// the follower's job is at the head of the queue.
void BookingSchedule::admit_followers_early(const BookingSpec& booking, const BatchSettings& settings,
                                            Seconds epilog) {
  for (std::size_t earlier = 0; earlier < parts.size(); ++earlier) {
    for (const std::size_t later : close_followers(booking, earlier, settings, epilog)) {
      const Time begin = std::min({parts[later].begin, booking.parts[earlier].interval.end - hand_over,
                                   booking.parts[later].interval.start - settings.overhead.early - epilog});
      // The follower must not get the nodes before the earlier part has.
      const Time soonest = std::min(parts[later].begin, booking.parts[earlier].interval.start);
      parts[later].limit += parts[later].begin - std::max(begin, soonest);
      parts[later].begin = std::max(begin, soonest);
    }
  }
}

void BookingSchedule::take_over(ReservationGroup& group, Time now) {
  group.takes_over = true;
  for (const std::size_t index : group.parts) {
    Part& part = parts[index];
    if (part.begin > group.interval.start || part.begin <= now) continue;
    part.limit += part.begin - now;
    part.begin = now;
  }
}

std::vector<std::size_t> close_followers(const BookingSpec& booking, std::size_t part,
                                         const BatchSettings& settings, Seconds epilog) {
  const JobOverhead overhead = overhead_for(booking, settings);
  const BookedPart& earlier = booking.parts[part];
  std::vector<std::size_t> followers;
  for (std::size_t index = 0; index < booking.parts.size(); ++index) {
    const BookedPart& later = booking.parts[index];
    const Seconds gap = later.interval.start - earlier.interval.end;
    if (gap >= Seconds{0} && gap < overhead.late() + overhead.early + epilog &&
        ranks_overlap(parse_idset(earlier.grant.ranks), parse_idset(later.grant.ranks))) {
      followers.push_back(index);
    }
  }
  return followers;
}

}  // namespace tutti::agent
