// Going over stored bookings again, after a restart or a change at the site.
#include <algorithm>
#include <utility>

#include "agent/ledger/bookings.hpp"

namespace tutti::agent {

void Bookings::restore(Booking booking, Instant now) {
  Booking& restored = bookings_.emplace(booking.key(), std::move(booking)).first->second;
  if (restored.is_over()) return order(restored, command::Dispose{});
  order(restored, command::Secure{restored.replaces});
  for (std::size_t index = 0; index < restored.parts.size(); ++index) {
    PartRecord& part = restored.parts[index];
    if (part.status.phase == peer::PartPhase::ready) part.status.phase = peer::PartPhase::booked;
    if (part.ended()) order(restored, command::Stop{index});
    if (!part.may_be_running()) continue;
    in_possession_.emplace(restored.key(), index);
    order(restored, command::Start{index, *part.start_signal});
    if (part.kill_by)
      order(restored, command::Stop{index, std::max(*part.kill_by - next_second(now), Seconds{0})});
  }
  touch(restored, false);
}

void Bookings::enter_all_in_diary() {
  for (auto& [key, booking] : bookings_) {
    for (std::size_t index = 0; index < booking.parts.size(); ++index) {
      const PartRecord& part = booking.parts[index];
      const BookedPart& agreed = booking.spec->parts[index];
      if (part.ended()) continue;
      BookingCalendar::Entry entry{.interval = {agreed.interval.start, part.status.kept_until},
                                   .charge = part.charge};
      if (booking.kept_from && agreed.demand.offset == Seconds{0}) entry.interval.start = *booking.kept_from;
      if (!agreed.grant.hosts.empty() || !agreed.grant.paths.empty()) {
        entry.allocation = diary_.matcher().resolve(agreed.grant);
        if (!entry.allocation && !booking.has_begun())
          set_trouble(booking, "some of its nodes no longer exist");
      }
      diary_.enter(key, index, std::move(entry));
    }
    timers_.set(key, Instant{});
  }
}

void Bookings::vet_again(const ProbeHandler& desk) {
  for (auto& [key, booking] : bookings_) {
    const BookingSpec& spec = *booking.spec;
    std::vector<Demand> demands;
    for (std::size_t index = 0; index < booking.parts.size(); ++index) {
      if (booking.parts[index].start_signal || booking.parts[index].ended()) continue;
      const BookedPart& part = spec.parts[index];
      Demand& demand = demands.emplace_back(part.demand);
      // Its own nodes may have left the partition, or lost a feature.
      if (settings_.polled && !part.grant.hosts.empty())
        constrain(demand.request, {.op = Constraint::Op::hostlist, .values = {part.grant.hosts}});
    }
    if (demands.empty() || booking.problem) continue;
    if (auto obstacle = desk.vet(spec.user, demands)) {
      set_trouble(booking, std::move(obstacle->text));
    } else if (settings_.accounts.at(spec.user) != spec.account) {
      set_trouble(booking, "its user now has another account");
    } else if (const RuleVerdict ruling = desk.closure(spec.user, demands); ruling.stopped) {
      set_trouble(booking, *ruling.closed);
    }
  }
}

// As under Slurm, a drain lets a job that has begun go on.
void Bookings::check_for_conflicts() {
  for (auto& [key, booking] : bookings_) {
    if (booking.problem || booking.has_begun()) continue;
    if (auto conflict = diary_.conflict_under(key)) set_trouble(booking, *std::move(conflict));
  }
}

}  // namespace tutti::agent
