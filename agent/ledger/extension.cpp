// Changes to a booking's end. An extension has two phases: Extend keeps the resources for longer, and Retime
// then gives the ends that the broker has decided on.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "agent/ledger/booking_table.hpp"

namespace tutti::agent {

void BookingTable::set_intervals(Booking& booking, const std::vector<Interval>& intervals) {
  auto spec = std::make_shared<BookingSpec>(*booking.spec);
  for (std::size_t index = 0; index < booking.parts.size(); ++index) {
    PartRecord& part = booking.parts[index];
    if (part.ended()) continue;
    const Time end = intervals[index].end;
    changes_.freed |= end < part.status.kept_until;
    spec->parts[index].interval = intervals[index];
    part.status.end = part.status.kept_until = end;
    if (part.start_signal) part.start_signal->end = end;
    calendar_.set_end(booking.key(), index, end);
  }
  booking.spec = std::move(spec);
  note_change(booking, Persist::yes);
}

void BookingTable::extend(const peer::Extend& extend, const ProbeHandler& probes) {
  const auto refuse = [&](std::string why) {
    changes_.extensions.push_back({extend.ticket, std::move(why)});
  };
  Booking* booking = find_mutable(extend.key);
  if (booking == nullptr) return refuse("the booking is gone");
  if (extend.parts.empty() || booking->is_over()) return changes_.extensions.push_back({extend.ticket});
  if (settings_.guarantee == Guarantee::estimated)
    return refuse("a placeholder's time limit cannot be raised");

  command::Extend command{.end = extend.end};
  for (const auto& name : extend.parts) {
    const auto index = booking->index_of(name);
    if (!index || booking->parts[*index].ended()) continue;
    PartRecord& part = booking->parts[*index];
    const BookedPart& booked = booking->spec->parts[*index];
    Demand longer = booked.demand;
    longer.length = extend.end - booked.interval.start;
    if (auto excess = probes.check_length(booking->spec->account, longer, part.status.size))
      return refuse(fmt::format("part {} {}", name, *excess));
    const SiteLimits& limits = settings_.limits;
    if (limits.nodes &&
        calendar_.booked_nodes().first_above(*limits.nodes - part.charge.nodes, part.status.kept_until,
                                             extend.end) < extend.end) {
      return refuse("the federation would pass the site's limit on nodes");
    }
    if (auto misfit = find_misfit(*booking, *index, extend.end)) return refuse(*std::move(misfit));
    if (!calendar_.can_extend(extend.key, *index, extend.end))
      return refuse("its nodes are booked by others then");
    part.status.kept_until = std::max(part.status.kept_until, extend.end);
    calendar_.set_end(extend.key, *index, part.status.kept_until);
    command.parts.push_back(*index);
    note_change(*booking, Persist::yes);
  }
  booking->extending = extend.ticket;
  issue(*booking, std::move(command));
}

void BookingTable::retime(const peer::Retime& retime) {
  Booking* booking = find_mutable(retime.key);
  if (booking == nullptr || retime.ends.size() != booking->parts.size() || booking->is_over()) return;
  std::vector<Interval> intervals;
  intervals.reserve(booking->parts.size());
  for (std::size_t index = 0; index < booking->parts.size(); ++index) {
    intervals.push_back({booking->spec->parts[index].interval.start,
                         std::min(retime.ends[index], booking->parts[index].status.kept_until)});
  }
  set_intervals(*booking, intervals);
  issue(*booking, command::Retime{});
}

}  // namespace tutti::agent
