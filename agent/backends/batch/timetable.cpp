#include "agent/backends/batch/timetable.hpp"

#include <algorithm>
#include <iterator>

#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

// A follower must be in the queue before the part ahead of it leaves.
constexpr Seconds hand_over{3};

template <class T>
void merge_into(std::vector<T>& sorted, const std::vector<T>& more) {
  std::vector<T> both;
  std::ranges::set_union(sorted, more, std::back_inserter(both));
  sorted = std::move(both);
}

Overhead overhead_for(const BookingSpec& contract, const BatchSettings& settings) {
  Overhead overhead = settings.overhead;
  overhead.grace = std::max(overhead.grace, contract.grace);
  return overhead;
}

// Where two overlap on a node, the later one begins when the earlier one ends.
void put_one_after_another(std::vector<ReservationGroup>& parties) {
  std::ranges::stable_sort(parties, {}, [](const ReservationGroup& party) { return party.interval.start; });
  for (auto later = parties.begin(); later != parties.end(); ++later) {
    for (const ReservationGroup& earlier : std::span(parties.begin(), later)) {
      if (!share_a_rank(earlier.ranks, later->ranks)) continue;
      later->opens = std::max(later->opens, earlier.interval.end);
      later->interval.start = std::max(later->interval.start, later->opens);
    }
  }
}

void note_overlaps(std::vector<ReservationGroup>& parties) {
  for (ReservationGroup& party : parties) {
    party.overlaps_sibling = std::ranges::any_of(parties, [&party](const ReservationGroup& other) {
      return &other != &party && other.opens < party.interval.end && party.opens < other.interval.end &&
             share_a_rank(other.ranks, party.ranks);
    });
  }
}

}  // namespace

bool share_a_rank(std::span<const std::int64_t> left, std::span<const std::int64_t> right) {
  return std::ranges::any_of(left,
                             [right](std::int64_t rank) { return std::ranges::binary_search(right, rank); });
}

Timetable::Timetable(const DesiredBooking& wish, std::vector<Ranks> ranks, const BatchSettings& settings,
                     const SiteTiming& timing) {
  const BookingSpec& contract = *wish.contract;
  const Overhead overhead = overhead_for(contract, settings);
  grace = overhead.grace;
  for (std::size_t index = 0; index < contract.parts.size(); ++index) {
    const BookedPart& part = contract.parts[index];
    const Seconds wait = settings.reserve ? overhead.early : settings.idle_limit + part.demand.offset;
    parts.push_back({std::move(ranks[index]), part.interval.start - overhead.early,
                     wait + part.interval.length() + grace});
  }
  if (!settings.reserve) return;

  join_parts(wish, timing.admission_ends_reservation);
  for (ReservationGroup& party : parties) {
    party.interval = {party.interval.start - overhead.early, party.interval.end + overhead.late()};
    party.opens = party.interval.start - timing.overrun - timing.epilog;
  }
  if (timing.admission_ends_reservation) {
    put_one_after_another(parties);
    admit_followers_early(contract, settings, timing.epilog);
  } else {
    note_overlaps(parties);
  }
}

// A joint reservation has all its parts' nodes for all their times, which the ledger has booked only if they
// begin together on the same nodes. Others are joined only where the scheduler cannot let two overlap.
void Timetable::join_parts(const DesiredBooking& wish, bool whenever_they_meet) {
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Time start = wish.contract->parts[index].interval.start;
    const bool gone = wish.parts[index].over && !whenever_they_meet;
    ReservationGroup joined{
        {index}, parts[index].ranks, {start, gone ? start : wish.parts[index].kept_until}};
    const auto joins = [&](const ReservationGroup& other) {
      return whenever_they_meet
                 ? other.interval.overlaps(joined.interval) && share_a_rank(other.ranks, joined.ranks)
                 : other.interval.start == start && other.ranks == joined.ranks;
    };
    for (auto other = std::ranges::find_if(parties, joins); other != parties.end();
         other = std::ranges::find_if(parties, joins)) {
      merge_into(joined.parts, other->parts);
      merge_into(joined.ranks, other->ranks);
      joined.interval = {std::min(joined.interval.start, other->interval.start),
                         std::max(joined.interval.end, other->interval.end)};
      parties.erase(other);
    }
    parties.push_back(std::move(joined));
  }
}

// Nothing reserves the nodes between the two, so the earlier job keeps them until the follower heads the
// queue.
void Timetable::admit_followers_early(const BookingSpec& contract, const BatchSettings& settings,
                                      Seconds epilog) {
  for (std::size_t earlier = 0; earlier < parts.size(); ++earlier) {
    for (const std::size_t later : close_followers(contract, earlier, settings, epilog)) {
      const Time begin = std::min({parts[later].begin, contract.parts[earlier].interval.end - hand_over,
                                   contract.parts[later].interval.start - settings.overhead.early - epilog});
      // It must not take the nodes before the earlier one has.
      const Time soonest = std::min(parts[later].begin, contract.parts[earlier].interval.start);
      parts[later].limit += parts[later].begin - std::max(begin, soonest);
      parts[later].begin = std::max(begin, soonest);
    }
  }
}

void Timetable::take_over(ReservationGroup& party, Time now) {
  party.takes_over = true;
  for (const std::size_t index : party.parts) {
    Part& part = parts[index];
    if (part.begin > party.interval.start || part.begin <= now) continue;
    part.limit += part.begin - now;
    part.begin = now;
  }
}

std::vector<std::size_t> close_followers(const BookingSpec& contract, std::size_t part,
                                         const BatchSettings& settings, Seconds epilog) {
  const Overhead overhead = overhead_for(contract, settings);
  const BookedPart& earlier = contract.parts[part];
  std::vector<std::size_t> followers;
  for (std::size_t index = 0; index < contract.parts.size(); ++index) {
    const BookedPart& later = contract.parts[index];
    const Seconds gap = later.interval.start - earlier.interval.end;
    if (gap >= Seconds{0} && gap < overhead.late() + overhead.early + epilog &&
        share_a_rank(parse_idset(earlier.grant.ranks), parse_idset(later.grant.ranks))) {
      followers.push_back(index);
    }
  }
  return followers;
}

}  // namespace tutti::agent
