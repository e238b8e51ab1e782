// What the clock brings a booking: its barrier, its cut-off, and processes that outlast it.
#include <algorithm>
#include <utility>

#include "agent/ledger/bookings.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds overrun_noticed{1};
constexpr Seconds overrun_step{5};
constexpr Seconds idle_allowance{10};  // the broker gives up on idle placeholders first, if it can

}  // namespace

Bookings::Changes Bookings::step(Instant now) {
  while (const auto key = timers_.pop_due(now)) {
    Booking* booking = find_mutable(*key);
    if (booking == nullptr) continue;
    Instant due = never;
    for (std::size_t index = 0; index < booking->parts.size(); ++index) {
      if (booking->parts[index].ended()) continue;
      due = std::min(due, booking->parts[index].start_signal ? await_end(*booking, index, now)
                                                             : await_go(*booking, index, now));
    }
    if (!timers_.is_set(*key)) timers_.set(*key, due);
  }
  return std::exchange(changes_, {});
}

Instant Bookings::await_go(Booking& booking, std::size_t index, Instant now) {
  PartRecord& part = booking.parts[index];
  const Time start = booking.spec->parts[index].interval.start;

  Instant cut_off = booking.cut_off_of(index);
  if (booking.estimated) {
    cut_off =
        part.waiting_since ? *part.waiting_since + settings_.idle_limit + idle_allowance : Instant{never};
  }
  if (now >= cut_off) {
    order(booking, command::Stop{index});
    end_part(booking, index, {Ending::unstarted, {}, "no go came in time"}, now);
    return never;
  }
  if (part.status.phase == peer::PartPhase::ready || booking.problem) return cut_off;

  const bool placeholder = settings_.guarantee == Guarantee::estimated;
  if (!placeholder && now < start - settings_.prepare_ahead) return start - settings_.prepare_ahead;
  if (!std::exchange(part.prepared, true)) order(booking, command::Prepare{index});
  if (!part.waiting_since) return cut_off;
  if (!placeholder && now < start - settings_.ready_ahead) return start - settings_.ready_ahead;
  if (!placeholder && !resources_are_clear({booking.key(), index})) {
    awaiting_clearance_.insert(booking.key());
    return cut_off;
  }
  part.status.phase = peer::PartPhase::ready;
  in_possession_.emplace(booking.key(), index);
  changes_.to_report.insert(booking.key());
  return cut_off;
}

// Processes that outlast their booking keep its resources off the calendar until they are gone.
Instant Bookings::await_end(Booking& booking, std::size_t index, Instant now) {
  const BookingCalendar::Entry* entry = diary_.find(booking.key(), index);
  if (entry == nullptr) return never;
  if (now >= entry->interval.end + overrun_noticed) {
    const StartSignal& start_signal = *booking.parts[index].start_signal;
    diary_.set_end(booking.key(), index,
                   std::max(start_signal.end + start_signal.grace, next_second(now)) + overrun_step);
  }
  return entry->interval.end + overrun_noticed;
}

bool Bookings::resources_are_clear(PartKey part) const {
  const BookingCalendar::Entry* wanted = diary_.find(part.first, part.second);
  if (wanted == nullptr || !wanted->allocation) return false;
  return std::ranges::none_of(in_possession_, [&](const PartKey& other) {
    const BookingCalendar::Entry* held = diary_.find(other.first, other.second);
    if (held == nullptr || !held->allocation) return false;
    return diary_.matcher().overlap(other.first == part.first ? *held->allocation : held->reserved(),
                                    *wanted->allocation);
  });
}

}  // namespace tutti::agent
