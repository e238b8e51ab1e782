// The reconciler's work on a booking's reservations: making them, waking their nodes, and extending them.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "agent/backends/batch/license_holds.hpp"
#include "agent/backends/batch/reconciler.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

// Nodes that are still powered down this long after being woken are woken again.
constexpr Seconds wake_again{60};

}  // namespace

// Returns whether the group's nodes are held, so that its jobs can be submitted and admitted.
bool Reconciler::keep_reserved(const ReservationGroup& group, const BookingInPass& booking) {
  const ReservationKind kind = batch_system_.reservation_kind();
  if (kind == ReservationKind::none) return true;
  const PartId id = booking.id(group.parts.front());
  const NativeReservation* actual = snapshot_.reservation(id);
  if (kind == ReservationKind::exclusive && actual != nullptr &&
      (actual->unconfirmed || actual->ranks == to_idset(group.ranks)))
    return keep_exclusively_reserved(*actual, group, booking);
  if (group.shares_nodes && has_started(group, booking)) {
    give_back_the_rest(group, booking);
    return true;
  }
  if (const NativeReservation* partial = snapshot_.partial_reservation(id))
    return keep_partly_reserved(*partial, group, booking);
  bool queued = false;
  bool running = false;
  for (const std::size_t part : group.parts) {
    const NativeJob* job = job_of(part, booking);
    const DesiredBooking::Part& wanted = booking.desired.parts[part];
    queued |= job != nullptr && job->state == NativeJob::State::queued;
    running |= !wanted.over && (wanted.shepherd_seen || (job != nullptr && job->has_nodes()));
  }
  CallAttempts& attempts = booking.attempts_to_reserve(group);
  const bool in_place = actual != nullptr && actual->ranks == to_idset(group.ranks) &&
                        actual->interval.start <= std::max(group.interval.start, now_);
  if (in_place) {
    amend_reservation(*actual, group, booking, attempts);
    return true;
  }
  // No reservation is needed for a job that has its nodes already. Nor is one made again for a queued job, on
  // a batch system that ends a reservation when its job enters the queue.
  if (running || group.takes_over ||
      (actual == nullptr && queued && batch_system_.admission_ends_reservation()))
    return true;
  if (booking.progress.failed.contains(id.part)) return false;
  if (actual == nullptr || actual->ranks.empty()) {
    make_reservation(group, booking, attempts);
  } else {
    for (const std::size_t part : group.parts)
      fail(booking, {booking.id(part), "the site changed its reservation", false, {{"reservation changed"}}});
  }
  return false;
}

// Moves the reservation's end, or flags it as overlapping. A failure does not fail the part, because the
// reservation still holds the nodes.
void Reconciler::amend_reservation(const NativeReservation& actual, const ReservationGroup& group,
                                   const BookingInPass& booking, CallAttempts& attempts) {
  const bool to_mark = !actual.overlaps && (group.overlaps_sibling || !overlapped_by(group, booking).empty());
  const bool to_move = actual.interval.end != group.interval.end;
  if (!to_mark && !to_move) {
    attempts = {};
    return;
  }
  const NativeReservation moved{actual.id, actual.ranks, {actual.interval.start, group.interval.end}};
  try_call(attempts, [&] {
    if (to_mark) batch_system_.allow_overlap(actual);
    if (to_move)
      batch_system_.reserve(moved, snapshot_.hosts_of(group.ranks), booking.progress.account, true);
  });
}

void Reconciler::make_reservation(const ReservationGroup& group, const BookingInPass& booking,
                                  CallAttempts& attempts) {
  const PartId id = booking.id(group.parts.front());
  const auto has_lost_a_node = [&](std::size_t part) {
    return booking.schedule.parts[part].ranks.size() < count_hosts(booking.booked(part).grant.hosts);
  };
  Time start = never;
  for (const std::size_t part : group.parts) start = std::min(start, booking.booked(part).interval.start);
  const std::string hosts = snapshot_.hosts_of(group.ranks);
  const auto [taken, wait, opens, over_jobs] =
      snapshot_.check_reservation(group, id.key, std::max(start, group.interval.start));

  // The ledger also sees that nodes are gone or taken, so its next booking will avoid them.
  if (const bool gone = std::ranges::any_of(group.parts, has_lost_a_node); gone || taken) {
    const std::string why = gone ? "some of its nodes no longer exist"
                                 : fmt::format("the site has taken some of {} for that time", hosts);
    for (const std::size_t part : group.parts) fail(booking, {booking.id(part), why});
    return;
  }
  if (wait || collector_.has_leftover_on(group)) return watch_at(net::wall_clock() + Seconds{1});

  const NativeReservation wanted{.id = id,
                                 .ranks = to_idset(group.ranks),
                                 .interval = {opens, group.interval.end},
                                 .overlaps = group.overlaps_sibling,
                                 .over_jobs = over_jobs};
  if (try_to_reserve_partly(wanted, group, booking)) return;
  const auto refusal = try_call(attempts, [&] {
    if (batch_system_.reservation_kind() == ReservationKind::exclusive) make_way_for(wanted);
    for (const NativeReservation* other : overlapped_by(group, booking)) {
      if (!other->overlaps) batch_system_.allow_overlap(*other);
    }
    if (const auto* own = snapshot_.partial_reservation(id); own != nullptr && !own->overlaps)
      batch_system_.allow_overlap(*own);
    batch_system_.reserve(wanted, hosts, booking.progress.account, false);
    snapshot_.add_new(wanted);
  });
  if (!refusal) return;
  for (const std::size_t part : group.parts) fail(booking, part, "the reservation was refused", *refusal);
}

// A reservation opens early to keep the site's jobs off, which may be before the previous booking's has
// ended. Both must then be flagged as overlapping, or neither one's job could use the nodes. The new one is
// flagged only once it exists, so that the batch system still checks it against the site's own reservations.
std::vector<const NativeReservation*> Reconciler::overlapped_by(const ReservationGroup& group,
                                                                const BookingInPass& booking) const {
  if (never_overlap(batch_system_.reservation_kind())) return {};
  std::vector<const NativeReservation*> others = snapshot_.neighbours_of(group, booking.desired.spec->key);
  std::ranges::copy_if(being_replaced_, std::back_inserter(others), [&](const NativeReservation* other) {
    return other->id.key != booking.desired.spec->key &&
           other->interval.overlaps({group.opens, group.interval.end}) &&
           ranks_overlap(parse_idset(other->ranks), group.ranks);
  });
  return others;
}

// The site gives freed nodes to its own jobs at once. So when a booking moves or preempts, the reservations
// that it replaces stay until it has its own.
std::vector<const NativeReservation*> Reconciler::still_to_replace(const BookingInPass& booking) const {
  const auto is_unreserved = [&](const ReservationGroup& group) {
    const NativeReservation* own = snapshot_.reservation(booking.id(group.parts.front()));
    return !booking.is_over(group) && (own == nullptr || own->unconfirmed);
  };
  std::vector<const NativeReservation*> replaced;
  if (batch_system_.admission_ends_reservation() || booking.progress.secured ||
      !booking.progress.failed.empty() || std::ranges::none_of(booking.schedule.groups, is_unreserved)) {
    return replaced;
  }
  for (const NativeReservation& other : snapshot_.site().reservations) {
    if (std::ranges::count(booking.desired.replaces, other.id.key) > 0) replaced.push_back(&other);
  }
  return replaced;
}

// Where nodes that are in use cannot be reserved, one of the site's pending jobs would get the nodes of a
// preempted job. The group's jobs must then be ahead of it in the queue before the victim exits.
bool Reconciler::must_take_over(const ReservationGroup& group, const DesiredBooking& desired) const {
  const auto starts_the_job = [&](std::size_t part) {
    return desired.spec->parts[part].demand.offset == Seconds{0};
  };
  const auto is_preempted_there = [&](const NativeJob& job) {
    return job.has_nodes() && std::ranges::count(desired.replaces, job.part.key) > 0 &&
           ranks_overlap(parse_idset(job.ranks), group.ranks);
  };
  return batch_system_.admission_ends_reservation() && std::ranges::any_of(group.parts, starts_the_job) &&
         std::ranges::any_of(snapshot_.site().jobs, is_preempted_there);
}

// Licences are added to a reservation that exists, because Slurm would refuse a new one whose licences are
// still in the one that it replaces. If a change fails, the job waits for its licences, and says so.
void Reconciler::hold_licenses(const std::vector<BookingInPass>& bookings) {
  const SiteState& site = snapshot_.site();
  if (site.cluster.licenses.empty()) return;
  std::vector<LicenseNeed> needs;
  for (const BookingInPass& booking : bookings) {
    for (const ReservationGroup& group : booking.schedule.groups) {
      LicenseNeed need{
          booking.id(group.parts.front()), {group.opens, group.interval.end}, now_ >= group.interval.start};
      for (const std::size_t part : group.parts) {
        const NativeJob* job = job_of(part, booking);
        if (booking.desired.parts[part].over || (job != nullptr && job->has_nodes())) continue;
        for (const auto& [name, count] : booking.booked(part).grant.licenses) need.licenses[name] += count;
      }
      if (!need.licenses.empty()) needs.push_back(std::move(need));
    }
  }
  auto holds = license_holds(std::move(needs), site.cluster.licenses, site.licenses_in_use);

  // Licences are given up before others are taken.
  const auto sum_of = [](const Amounts& licenses) {
    std::int64_t sum = 0;
    for (const auto& [name, count] : licenses) sum += count;
    return sum;
  };
  for (const bool fewer : {true, false}) {
    for (const NativeReservation& actual : site.reservations) {
      const auto progress = progress_.find(actual.id.key);
      const bool is_newest =
          snapshot_.reservation(actual.id) == &actual && !(actual.partial && actual.overlaps);
      const Amounts wanted = is_newest ? holds[actual.id] : Amounts{};
      if (progress == progress_.end() || fewer != (sum_of(wanted) < sum_of(actual.licenses))) continue;
      const std::string purpose = fmt::format("licenses {} {}", actual.id.part, actual.partial);
      if (wanted == actual.licenses) {
        progress->second.attempts.erase(purpose);
      } else {
        try_call(progress->second.attempts[purpose], [&] { batch_system_.set_licenses(actual, wanted); });
      }
    }
  }
}

// A reservation wakes no node, and its job would wake them too late. A failure here is ignored, since the job
// still wakes them in the end.
void Reconciler::wake_nodes(const ReservationGroup& group, const BookingInPass& booking) {
  const Ranks asleep = snapshot_.due_to_wake(group);
  Time& woken = booking.progress.woke_nodes_at[group.parts.front()];
  if (asleep.empty() || now_ < woken + wake_again) return;
  woken = now_;
  CallAttempts once;
  try_call(once, [&] { batch_system_.power_up(snapshot_.hosts_of(asleep)); });
}

// keep_reserved() has extended the reservation first. That is where the site can refuse, since a job's time
// limit can be raised even into time that is promised to others.
void Reconciler::answer_extension(const BookingInPass& booking) {
  const DesiredBooking& desired = booking.desired;
  std::optional<std::string> refusal;
  for (const ReservationGroup& group : booking.schedule.groups) {
    if (booking.is_over(group)) continue;
    const NativeReservation* actual = snapshot_.reservation(booking.id(group.parts.front()));
    if (actual != nullptr && actual->interval.end < group.interval.end) {
      if (acted_) return;
      refusal = "the site would not extend its reservation";
    }
    if (group.shares_nodes && actual == nullptr && !settings_.granted &&
        snapshot_.check_reservation(group, desired.spec->key, now_).taken)
      refusal = "the site needs its nodes then";
    for (const std::size_t part : group.parts) {
      const NativeJob* job = job_of(part, booking);
      const Time end = desired.parts[part].kept_until + booking.schedule.grace;
      if (refusal || desired.parts[part].over || job == nullptr || job->interval.end >= end) continue;
      if (desired.parts[part].kept_until <= booking.booked(part).interval.end) continue;
      try {
        batch_system_.extend(*job, end);
      } catch (const SiteError& error) {
        refusal = error.what();
      }
    }
  }
  booking.progress.extensions = desired.extensions;
  booking.progress.attempts.clear();  // the same extension may be asked for again
  result_.events.push_back({desired.spec->key, event::Extended{refusal}});
}

// Lowers the time limits again after an extension that another part or cluster refused. The unused time would
// otherwise count against the user's limits.
void Reconciler::undo_extension(const BookingInPass& booking) {
  for (std::size_t part = 0; part < booking.desired.parts.size(); ++part) {
    const NativeJob* job = job_of(part, booking);
    if (booking.desired.parts[part].over || job == nullptr || job->state != NativeJob::State::running)
      continue;
    const Time end = booking.desired.parts[part].kept_until + booking.schedule.grace;
    if (job->interval.end >= end + std::chrono::minutes{1})
      try_call(booking.progress.attempts["shorten " + job->id], [&] { batch_system_.shorten(*job, end); });
  }
}

}  // namespace tutti::agent
