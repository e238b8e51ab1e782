// What falls due with time for a committed part: preparing its shepherd, reporting it ready at the barrier,
// giving up when no go comes, and noticing processes that outlast the part's end.
#include <algorithm>
#include <utility>

#include "agent/ledger/booking_table.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::agent {
namespace {

// A part that is still running this long after its end has its time in the calendar extended, step by step.
constexpr Seconds overrun_tolerance{1};
constexpr Seconds overrun_step{5};
// Most processes go this soon after SIGTERM, so a shorter wait for them is not worth a message to the broker.
constexpr Millis usual_cleanup{250};

}  // namespace

BookingTable::StepChanges BookingTable::step(Instant now) {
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

Instant BookingTable::await_go(Booking& booking, std::size_t index, Instant now) {
  PartRecord& part = booking.parts[index];
  const Time start = booking.spec->parts[index].interval.start;

  Instant deadline = booking.go_deadline(index);
  if (booking.estimated) {
    deadline = part.waiting_since
                   ? *part.waiting_since + booking.spec->idle_limit.value_or(settings_.idle_limit) +
                         peer::idle_limit_slack
                   : Instant{never};
  }
  if (now >= deadline) {
    issue(booking, command::Stop{index});
    end_part(booking, index, {Ending::unstarted, {}, "no go came in time"}, now);
    return never;
  }
  if (part.status.phase == peer::PartPhase::ready || booking.problem) return deadline;

  const bool placeholder = settings_.guarantee == Guarantee::estimated;
  if (!placeholder && now < start - settings_.prepare_ahead) return start - settings_.prepare_ahead;
  if (!std::exchange(part.prepared, true)) issue(booking, command::Prepare{index});
  if (!part.waiting_since) return deadline;
  if (!placeholder && now < start - settings_.ready_ahead) return start - settings_.ready_ahead;
  if (!placeholder && !resources_are_clear({booking.key(), index})) {
    waiting_for_resources_.insert(booking.key());
    if (now < start + usual_cleanup) return start + usual_cleanup;
    if (!std::exchange(part.status.awaits_cleanup, true)) changes_.to_report.insert(booking.key());
    return deadline;
  }
  part.status.awaits_cleanup = false;
  part.advance_to(peer::PartPhase::ready);
  occupying_parts_.emplace(booking.key(), index);
  changes_.to_report.insert(booking.key());
  return deadline;
}

// Processes that outlast their booking keep its resources taken in the calendar until they are gone.
Instant BookingTable::await_end(Booking& booking, std::size_t index, Instant now) {
  const BookingCalendar::PartEntry* entry = calendar_.find(booking.key(), index);
  if (entry == nullptr) return never;
  if (now >= entry->interval.end + overrun_tolerance) {
    const StartSignal& start_signal = *booking.parts[index].start_signal;
    calendar_.set_end(booking.key(), index,
                      std::max(start_signal.end + start_signal.grace, next_second(now)) + overrun_step);
  }
  return entry->interval.end + overrun_tolerance;
}

bool BookingTable::resources_are_clear(PartKey part) const {
  const BookingCalendar::PartEntry* wanted = calendar_.find(part.first, part.second);
  if (wanted == nullptr || !wanted->allocation) return false;
  return std::ranges::none_of(occupying_parts_, [&](const PartKey& other) {
    const BookingCalendar::PartEntry* held = calendar_.find(other.first, other.second);
    if (held == nullptr || !held->allocation) return false;
    // Parts of one booking may share a node, even where the site reserves whole nodes.
    return calendar_.matcher().overlap(other.first == part.first ? *held->allocation : held->reserved(),
                                       *wanted->allocation);
  });
}

}  // namespace tutti::agent
