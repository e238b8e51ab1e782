// A booking's reservations: making them, waking their nodes, and extending them.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "agent/backends/batch/steward.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

// Nodes that are still powered down this long after being woken are woken again.
constexpr Seconds wake_again{60};

}  // namespace

// Returns whether the party's jobs can be tended.
bool Reconciler::keep_reserved(const ReservationGroup& party, const Booking& booking) {
  const PartId id = booking.id(party.parts.front());
  const Reservation* actual = scene_.reservation(id);
  bool queued = false;
  bool running = false;
  for (const std::size_t part : party.parts) {
    const NativeJob* job = job_of(part, booking);
    const DesiredBooking::Part& wanted = booking.wish.parts[part];
    queued |= job != nullptr && job->state == NativeJob::State::queued;
    running |= !wanted.over && (wanted.arrived || (job != nullptr && job->has_nodes()));
  }
  Effort& effort =
      booking.known.efforts[fmt::format("reserve {} until {}", id.part, to_text(party.interval.end))];
  const bool in_place = actual != nullptr && actual->ranks == to_idset(party.ranks) &&
                        actual->interval.start <= std::max(party.interval.start, now_);
  if (in_place) {
    amend_reservation(*actual, party, booking, effort);
    return true;
  }
  // A job that has its nodes keeps them. So does one that was admitted, where that ends the reservation.
  if (running || party.takes_over || (actual == nullptr && queued && scheduler_.admission_ends_reservation()))
    return true;
  if (booking.known.failed.contains(id.part)) return false;
  if (actual == nullptr || actual->ranks.empty()) {
    make_reservation(party, booking, effort);
  } else {
    for (const std::size_t part : party.parts)
      fail(booking, {booking.id(part), "the site changed its reservation", false, {{"reservation changed"}}});
  }
  return false;
}

// Even if this fails, the reservation still holds the nodes.
void Reconciler::amend_reservation(const Reservation& actual, const ReservationGroup& party,
                                   const Booking& booking, Effort& effort) {
  const bool to_mark = !actual.overlaps && (party.overlaps_sibling || !overlapped_by(party, booking).empty());
  const bool to_move = actual.interval.end != party.interval.end;
  if (!to_mark && !to_move) {
    effort = {};
    return;
  }
  const Reservation moved{actual.id, actual.ranks, {actual.interval.start, party.interval.end}};
  strive(effort, [&] {
    if (to_mark) scheduler_.allow_overlap(actual.id);
    if (to_move) scheduler_.reserve(moved, scene_.hosts_of(party.ranks), booking.known.account, true);
  });
}

void Reconciler::make_reservation(const ReservationGroup& party, const Booking& booking, Effort& effort) {
  const PartId id = booking.id(party.parts.front());
  const auto has_lost_a_node = [&](std::size_t part) {
    return booking.timetable.parts[part].ranks.size() < count_hosts(booking.agreed(part).grant.hosts);
  };
  Time start = never;
  for (const std::size_t part : party.parts) start = std::min(start, booking.agreed(part).interval.start);
  const std::string hosts = scene_.hosts_of(party.ranks);
  const auto [taken, wait, opens, over_own_job] =
      scene_.clearance_for(party, id.key, std::max(start, party.interval.start));

  // The ledger sees both of these too, so the next booking will differ.
  if (const bool gone = std::ranges::any_of(party.parts, has_lost_a_node); gone || taken) {
    const std::string why = gone ? "some of its nodes no longer exist"
                                 : fmt::format("the site has taken some of {} for that time", hosts);
    for (const std::size_t part : party.parts) fail(booking, {booking.id(part), why});
    return;
  }
  if (wait || sweeper_.is_in_the_way(party)) return watch_at(net::wall_clock() + Seconds{1});

  const Reservation wanted{
      id, to_idset(party.ranks), {opens, party.interval.end}, party.overlaps_sibling, over_own_job};
  const auto refusal = strive(effort, [&] {
    for (const Reservation* other : overlapped_by(party, booking)) {
      if (!other->overlaps) scheduler_.allow_overlap(other->id);
    }
    scheduler_.reserve(wanted, hosts, booking.known.account, false);
    scene_.add_new(wanted);
  });
  if (!refusal) return;
  for (const std::size_t part : party.parts) fail(booking, part, "the reservation was refused", *refusal);
}

// A reservation opens early to keep the site's jobs off, which may be before the last booking's has ended.
// Both must then be marked, or neither's job could use the nodes. A new one is marked only once it exists, so
// that the scheduler still checks it against the site's own reservations.
std::vector<const Reservation*> Reconciler::overlapped_by(const ReservationGroup& party,
                                                          const Booking& booking) const {
  if (scheduler_.admission_ends_reservation()) return {};
  std::vector<const Reservation*> others = scene_.neighbours_of(party, booking.wish.contract->key);
  std::ranges::copy_if(being_replaced_, std::back_inserter(others), [&](const Reservation* other) {
    return other->id.key != booking.wish.contract->key &&
           other->interval.overlaps({party.opens, party.interval.end}) &&
           share_a_rank(parse_idset(other->ranks), party.ranks);
  });
  return others;
}

// The site gives freed nodes to its own jobs at once. So the reservations that a booking replaces, when it
// moves or preempts, stand until it has its own.
std::vector<const Reservation*> Reconciler::still_to_replace(const Booking& booking) const {
  const auto is_unreserved = [&](const ReservationGroup& party) {
    return !booking.is_over(party) && scene_.reservation(booking.id(party.parts.front())) == nullptr;
  };
  std::vector<const Reservation*> replaced;
  if (scheduler_.admission_ends_reservation() || booking.known.secured || !booking.known.failed.empty() ||
      std::ranges::none_of(booking.timetable.parties, is_unreserved)) {
    return replaced;
  }
  for (const Reservation& other : scene_.survey().reservations) {
    if (std::ranges::count(booking.wish.replaces, other.id.key) > 0) replaced.push_back(&other);
  }
  return replaced;
}

// Where nodes in use cannot be reserved, a waiting local job would get those of a preempted job.
bool Reconciler::must_take_over(const ReservationGroup& party, const DesiredBooking& wish) const {
  const auto starts_the_job = [&](std::size_t part) {
    return wish.contract->parts[part].demand.offset == Seconds{0};
  };
  const auto is_preempted_there = [&](const NativeJob& job) {
    return job.has_nodes() && std::ranges::count(wish.replaces, job.part.key) > 0 &&
           share_a_rank(parse_idset(job.ranks), party.ranks);
  };
  return scheduler_.admission_ends_reservation() && std::ranges::any_of(party.parts, starts_the_job) &&
         std::ranges::any_of(scene_.survey().jobs, is_preempted_there);
}

// A reservation wakes no node, and its job would do so too late. If this fails, the job still will.
void Reconciler::wake_nodes(const ReservationGroup& party, const Booking& booking) {
  const Ranks asleep = scene_.due_to_wake(party);
  Time& woken = booking.known.woke_nodes_at[party.parts.front()];
  if (asleep.empty() || now_ < woken + wake_again) return;
  woken = now_;
  Effort once;
  strive(once, [&] { scheduler_.power_up(scene_.hosts_of(asleep)); });
}

// The reservation is extended first, by keep_reserved, since a job's limit can be raised into anyone's time.
void Reconciler::answer_stretch(const Booking& booking) {
  const DesiredBooking& wish = booking.wish;
  std::optional<std::string> refusal;
  for (const ReservationGroup& party : booking.timetable.parties) {
    if (booking.is_over(party)) continue;
    const Reservation* actual = scene_.reservation(booking.id(party.parts.front()));
    if (actual != nullptr && actual->interval.end < party.interval.end) {
      if (acted_) return;
      refusal = "the site would not extend its reservation";
    }
    for (const std::size_t part : party.parts) {
      const NativeJob* job = job_of(part, booking);
      const Time end = wish.parts[part].kept_until + booking.timetable.grace;
      if (refusal || wish.parts[part].over || job == nullptr || job->interval.end >= end) continue;
      if (wish.parts[part].kept_until <= booking.agreed(part).interval.end) continue;
      try {
        scheduler_.extend(*job, end);
      } catch (const SiteError& error) {
        refusal = error.what();
      }
    }
  }
  booking.known.stretches = wish.stretches;
  booking.known.efforts.clear();  // the same may be asked again
  findings_.news.push_back({wish.contract->key, event::Extended{refusal}});
}

// An extension that another part or cluster refused would still count against the user's limits.
void Reconciler::undo_stretch(const Booking& booking) {
  for (std::size_t part = 0; part < booking.wish.parts.size(); ++part) {
    const NativeJob* job = job_of(part, booking);
    if (booking.wish.parts[part].over || job == nullptr || job->state != NativeJob::State::running) continue;
    const Time end = booking.wish.parts[part].kept_until + booking.timetable.grace;
    if (job->interval.end >= end + std::chrono::minutes{1})
      strive(booking.known.efforts["shorten " + job->id], [&] { scheduler_.shorten(*job, end); });
  }
}

}  // namespace tutti::agent
