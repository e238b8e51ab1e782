// Takes up committed bookings again after a restart. When the site changes, checks that each of them can
// still start as it was booked.
#include <algorithm>
#include <utility>

#include "agent/ledger/booking_table.hpp"

namespace tutti::agent {

void BookingTable::restore(Booking booking, Instant now) {
  Booking& restored = bookings_.emplace(booking.key(), std::move(booking)).first->second;
  if (restored.is_over()) return issue(restored, command::Dispose{});
  issue(restored, command::Secure{restored.replaces});
  for (std::size_t index = 0; index < restored.parts.size(); ++index) {
    PartRecord& part = restored.parts[index];
    part.note_restored();
    if (part.ended()) issue(restored, command::Stop{index});
    if (!part.may_be_running()) continue;
    occupying_parts_.emplace(restored.key(), index);
    issue(restored, command::Start{index, *part.start_signal});
    if (part.kill_by)
      issue(restored, command::Stop{index, std::max(*part.kill_by - next_second(now), Seconds{0})});
  }
  note_change(restored, Persist::no);
}

void BookingTable::add_all_to_calendar() {
  for (auto& [key, booking] : bookings_) {
    for (std::size_t index = 0; index < booking.parts.size(); ++index) {
      const PartRecord& part = booking.parts[index];
      const BookedPart& booked = booking.spec->parts[index];
      if (part.ended()) continue;
      BookingCalendar::PartEntry entry{.interval = {booked.interval.start, part.status.kept_until},
                                       .charge = part.charge,
                                       .shares_nodes = booked.demand.shares_nodes,
                                       .has_go = part.start_signal.has_value()};
      if (booking.kept_from && booked.demand.offset == Seconds{0}) entry.interval.start = *booking.kept_from;
      if (!booked.grant.hosts.empty() || !booked.grant.paths.empty()) {
        entry.allocation = calendar_.matcher().resolve(booked.grant);
        if (!entry.allocation && !booking.has_begun())
          set_problem(booking, "some of its nodes no longer exist");
      }
      calendar_.add(key, index, std::move(entry));
    }
    timers_.set(key, Instant{});
  }
  calendar_.rebuild_blocks();
}

// A search that runs out of its budget shows nothing against the booking, which then stands.
void BookingTable::recheck_feasibility(BookingKey key, const ProbeHandler& probes) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr || booking->problem) return;
  const BookingSpec& spec = *booking->spec;
  std::vector<Demand> demands;
  for (std::size_t index = 0; index < booking->parts.size(); ++index) {
    if (booking->parts[index].start_signal || booking->parts[index].ended()) continue;
    const BookedPart& part = spec.parts[index];
    Demand& demand = demands.emplace_back(part.demand);
    // Check the very nodes that the part was given, which may have left the partition or lost a feature.
    if (settings_.polled && !part.grant.hosts.empty())
      constrain(demand.request, {.op = Constraint::Op::hostlist, .values = {part.grant.hosts}});
  }
  if (demands.empty()) return;
  calendar_.budget().finishes(calendar_.steps_for_a_search(), [&] {
    if (auto obstacle = probes.check_feasible(spec.user, demands)) {
      set_problem(*booking, std::move(obstacle->text));
    } else if (settings_.accounts.at(spec.user) != spec.account) {
      set_problem(*booking, "its user now has another account");
    } else if (const RuleVerdict verdict = probes.find_closed_partition(spec.user, demands);
               verdict.stopped) {
      set_problem(*booking, *verdict.closed);
    }
  });
}

// As under Slurm, a drain lets a job that has begun go on.
void BookingTable::check_for_conflicts() {
  for (auto& [key, booking] : bookings_) {
    if (booking.problem || booking.has_begun()) continue;
    std::optional<std::string> conflict;
    for (std::size_t index = 0; !conflict && index < booking.parts.size(); ++index)
      conflict = find_misfit(booking, index, booking.spec->parts[index].interval.end);
    if (!conflict) conflict = calendar_.find_conflict(key);
    if (conflict) set_problem(booking, *std::move(conflict));
  }
}

std::optional<std::string> BookingTable::find_misfit(const Booking& booking, std::size_t part,
                                                     Time end) const {
  const BookedPart& booked = booking.spec->parts[part];
  const std::string& reservation = booked.demand.request.reservation;
  const BookingCalendar::PartEntry* entry =
      reservation.empty() ? nullptr : calendar_.find(booking.key(), part);
  if (entry == nullptr || !entry->allocation) return std::nullopt;
  return calendar_.granted().find_misfit(reservation, *entry->allocation, {booked.interval.start, end});
}

}  // namespace tutti::agent
