#include "agent/ledger/booking_table.hpp"

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "core/model/hostlist.hpp"
#include "core/model/invariant.hpp"

namespace tutti::agent {

const Booking* BookingTable::find(BookingKey key) const {
  const auto found = bookings_.find(key);
  return found == bookings_.end() ? nullptr : &found->second;
}

Booking* BookingTable::find_mutable(BookingKey key) { return const_cast<Booking*>(find(key)); }

// Every command to the back end passes through here. The daemon stores a step's writes before it carries out
// the step's commands, so a go that is in `to_store` is on disk by the time that the back end sees it.
void BookingTable::issue(const Booking& booking, decltype(BackendCommand::what) what) {
  if (const auto* start = std::get_if<command::Start>(&what)) {
    const PartRecord& part = booking.parts[start->part];
    invariant(find(booking.key()) == &booking, "only a part of a committed booking is started");
    invariant(
        part.status.phase == peer::PartPhase::go_stored || part.status.phase == peer::PartPhase::running,
        "only a part that was ready and then took its go is started");
    invariant(part.go_restored || changes_.to_store.contains(booking.key()),
              "a part's go is stored before the part is started");
  } else if (std::holds_alternative<command::Dispose>(what)) {
    invariant(booking.is_over(), "a booking is disposed of only after all of its parts have ended");
  }
  changes_.commands.push_back({booking.spec, std::move(what)});
}

// Has the next step look at the booking and report it. A change that the back end would report again after a
// restart is not worth a write of its own, and is noted with Persist::no.
void BookingTable::note_change(const Booking& booking, Persist persist) {
  if (persist == Persist::yes) changes_.to_store.insert(booking.key());
  if (booking.secured || booking.problem || booking.has_begun() || booking.is_over()) {
    changes_.to_report.insert(booking.key());
  }
  timers_.set(booking.key(), Instant{});
}

void BookingTable::add(Booking booking) {
  invariant(!bookings_.contains(booking.key()), "an attempt has at most one booking on a cluster");
  const Booking& added = bookings_.emplace(booking.key(), std::move(booking)).first->second;
  issue(added, command::Secure{added.replaces});
  note_change(added, Persist::yes);
}

void BookingTable::set_problem(Booking& booking, std::string why) {
  booking.problem = std::move(why);
  note_change(booking, Persist::no);
}

// Only a part that is ready takes its start signal. A part that was ready before a restart will report that
// again, and the broker then sends the go again.
void BookingTable::go(const peer::Go& go) {
  Booking* booking = find_mutable(go.key);
  if (booking == nullptr) return;
  if (std::exchange(booking->estimated, false)) {
    std::vector<Interval> intervals;
    for (const BookedPart& part : booking->spec->parts)
      intervals.push_back(part.demand.interval_at(go.start));
    set_intervals(*booking, intervals);
  }
  for (const StartSignal& start_signal : go.start_signals) {
    const auto index = booking->index_of(start_signal.part);
    if (!index || booking->parts[*index].status.phase != peer::PartPhase::ready) continue;
    PartRecord& part = booking->parts[*index];
    part.start_signal = start_signal;
    part.start_signal->start_deadline = std::min(start_signal.start_deadline, booking->go_deadline(*index));
    part.advance_to(peer::PartPhase::go_stored);
    calendar_.note_go(go.key, *index);
    changes_.signalled.push_back(go.key);
    note_change(*booking, Persist::yes);
    issue(*booking, command::Start{*index, *part.start_signal});
  }
}

void BookingTable::stop(const peer::Stop& stop, Instant now) {
  changes_.to_report.insert(stop.key);
  Booking* booking = find_mutable(stop.key);
  if (booking == nullptr) return;
  for (const auto& name : stop.parts) {
    if (const auto index = booking->index_of(name)) stop_part(*booking, *index, stop.grace, now);
  }
}

void BookingTable::release(BookingKey key, Seconds grace, Instant now) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr) return;
  booking->released = true;
  note_change(*booking, Persist::yes);
  for (std::size_t index = 0; index < booking->parts.size(); ++index) stop_part(*booking, index, grace, now);
  forget_if_done(*booking);
}

void BookingTable::supersede(BookingKey key, Seconds grace, Instant now) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr) return;
  if (!booking->has_begun()) return release(key, grace, now);
  for (std::size_t index = 0; index < booking->parts.size(); ++index) stop_part(*booking, index, grace, now);
}

// A start signal is stored before the back end sees it. So a part without one has certainly not run, and can
// end at once. Any other part ends when the back end says that its processes are gone.
void BookingTable::stop_part(Booking& booking, std::size_t index, Seconds grace, Instant now) {
  PartRecord& part = booking.parts[index];
  if (part.ended() || part.kill_by) return;
  issue(booking, command::Stop{index, grace});
  if (!part.start_signal) return end_part(booking, index, {Ending::unstarted}, now);
  part.kill_by = next_second(now) + grace;
  note_change(booking, Persist::yes);
}

void BookingTable::end_part(Booking& booking, std::size_t index, Outcome outcome, Instant now) {
  PartRecord& part = booking.parts[index];
  invariant(!part.status.outcome, "a part gets one outcome");
  // A site kills the jobs of a reservation that it cuts short.
  if (part.status.began && !part.kill_by && outcome.exit_code != 0 && outcome.ending != Ending::timed_out) {
    const Time end = std::min(this_second(now), booking.spec->parts[index].interval.end);
    if (const auto misfit = find_misfit(booking, index, end))
      outcome.detail += (outcome.detail.empty() ? "" : "; ") + *misfit;
  }
  part.status.outcome = std::move(outcome);
  part.advance_to(peer::PartPhase::ended);
  // The batch system gives a job its nodes up to a margin before the part's start, and runs its epilog on
  // them afterwards even if the part never ran.
  const bool submitted = booking.secured || part.waiting_since;
  if (submitted && now >= booking.spec->parts[index].interval.start - settings_.margin) {
    calendar_.remove_leaving_epilog(booking.key(), index, next_second(now));
  } else {
    calendar_.remove(booking.key(), index);
  }
  changes_.freed = true;
  if (occupying_parts_.erase({booking.key(), index}) > 0) {
    for (const BookingKey waiting : std::exchange(waiting_for_resources_, {}))
      timers_.set(waiting, Instant{});
  }
  if (booking.is_over()) issue(booking, command::Dispose{});
  note_change(booking, Persist::yes);
}

void BookingTable::forget_if_done(Booking& booking) {
  if (!booking.released || !booking.is_over()) return;
  const BookingKey key = booking.key();
  timers_.cancel(key);
  changes_.to_report.erase(key);
  bookings_.erase(key);
}

void BookingTable::on_event(BackendEvent event, Instant now) {
  Booking* booking = find_mutable(event.key);
  if (booking == nullptr || booking->is_over()) return;
  std::visit([&](const auto& what) { on(*booking, what, now); }, event.what);
  forget_if_done(*booking);
}

void BookingTable::on(Booking& booking, const event::Secured& secured, Instant) {
  booking.secured = true;
  for (std::size_t index = 0; index < secured.native_ids.size(); ++index) {
    booking.parts.at(index).status.native_id = secured.native_ids[index];
  }
  note_change(booking, Persist::no);
}

void BookingTable::on(Booking& booking, const event::Lost& lost, Instant) {
  booking.permanent = lost.permanent;
  booking.cause = lost.cause;
  set_problem(booking, lost.why);
}

void BookingTable::on(Booking& booking, const event::Queued& queued, Instant) {
  PartRecord& part = booking.parts.at(queued.part);
  part.status.waits_for = part.waiting_since ? std::nullopt : queued.waits_for;
  part.status.estimated_start = queued.estimated_start;
  part.status.queue_position = queued.queue_position;
  if (queued.allocated) part.status.allocated = queued.allocated;
  note_change(booking, Persist::no);
}

void BookingTable::on(Booking& booking, const event::Ready& ready, Instant now) {
  PartRecord& part = booking.parts.at(ready.part);
  if (!part.waiting_since) part.waiting_since = now;
  part.status.waits_for.reset();
  if (!ready.hosts.empty()) {
    if (settings_.guarantee == Guarantee::reserved)
      part.status.size.nodes = static_cast<std::int64_t>(count_hosts(ready.hosts));
    part.status.hosts = ready.hosts;
    part.status.address = address_of(settings_, ready.hosts);
  }
  timers_.set(booking.key(), Instant{});
}

void BookingTable::on(Booking& booking, const event::Started& started, Instant) {
  PartRecord& part = booking.parts.at(started.part);
  if (!part.may_be_running()) return;
  if (part.status.phase != peer::PartPhase::running) part.advance_to(peer::PartPhase::running);
  part.status.began = started.at;
  // They are of no more use, and would be written again with each change to the booking.
  part.start_signal->variables.clear();
  note_change(booking, Persist::no);
}

void BookingTable::on(Booking& booking, const event::Ended& ended, Instant now) {
  PartRecord& part = booking.parts.at(ended.part);
  if (part.ended()) return;
  part.status.finished = now;
  end_part(booking, ended.part,
           part.start_signal ? ended.outcome : Outcome{Ending::unstarted, {}, ended.outcome.detail}, now);
}

void BookingTable::on(Booking& booking, const event::Extended& extended, Instant) {
  if (const auto ticket = std::exchange(booking.extending, std::nullopt)) {
    changes_.extensions.push_back({*ticket, extended.refusal});
  }
}

}  // namespace tutti::agent
