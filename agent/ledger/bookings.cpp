#include "agent/ledger/bookings.hpp"

#include <algorithm>

#include "core/model/hostlist.hpp"

namespace tutti::agent {

std::string address_of(const LedgerSettings& settings, const std::string& hosts) {
  constexpr std::string_view host = "{host}";
  std::string address = settings.address;
  const auto at = address.find(host);
  if (at != std::string::npos && !hosts.empty())
    address.replace(at, host.size(), expand_hostlist(hosts).front());
  return address;
}

const Booking* Bookings::find(BookingKey key) const {
  const auto found = bookings_.find(key);
  return found == bookings_.end() ? nullptr : &found->second;
}

Booking* Bookings::find_mutable(BookingKey key) { return const_cast<Booking*>(find(key)); }

void Bookings::order(const Booking& booking, decltype(BackendCommand::what) what) {
  changes_.orders.push_back({booking.spec, std::move(what)});
}

// What the back end would tell again after a restart is reported, but not worth a write of its own.
void Bookings::touch(const Booking& booking, bool store) {
  if (store) changes_.to_store.insert(booking.key());
  if (booking.secured || booking.problem || booking.has_begun() || booking.is_over()) {
    changes_.to_report.insert(booking.key());
  }
  timers_.set(booking.key(), Instant{});
}

void Bookings::add(Booking booking) {
  const Booking& added = bookings_.emplace(booking.key(), std::move(booking)).first->second;
  order(added, command::Secure{added.replaces});
  touch(added, true);
}

void Bookings::set_trouble(Booking& booking, std::string why) {
  booking.problem = std::move(why);

  touch(booking, false);
}

// Only a part that is ready takes its cue. One that was, before a restart, will say so again and be cued
// again.
void Bookings::go(const peer::Go& go) {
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
    part.status.phase = peer::PartPhase::go_stored;
    part.start_signal = start_signal;
    part.start_signal->start_deadline = booking->cut_off_of(*index);
    order(*booking, command::Start{*index, *part.start_signal});
    changes_.cued.push_back(go.key);
    touch(*booking, true);
  }
}

void Bookings::stop(const peer::Stop& stop, Instant now) {
  changes_.to_report.insert(stop.key);
  Booking* booking = find_mutable(stop.key);
  if (booking == nullptr) return;
  for (const auto& name : stop.parts) {
    if (const auto index = booking->index_of(name)) stop_part(*booking, *index, stop.grace, now);
  }
}

void Bookings::release(BookingKey key, Seconds grace, Instant now) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr) return;
  booking->released = true;
  touch(*booking, true);
  for (std::size_t index = 0; index < booking->parts.size(); ++index) stop_part(*booking, index, grace, now);
  forget_if_done(*booking);
}

void Bookings::supersede(BookingKey key, Seconds grace, Instant now) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr) return;
  if (!booking->has_begun()) return release(key, grace, now);
  for (std::size_t index = 0; index < booking->parts.size(); ++index) stop_part(*booking, index, grace, now);
}

// A cue is stored before the back end sees it, so a part without one has certainly not run.
void Bookings::stop_part(Booking& booking, std::size_t index, Seconds grace, Instant now) {
  PartRecord& part = booking.parts[index];
  if (part.ended() || part.kill_by) return;
  order(booking, command::Stop{index, grace});
  if (!part.start_signal) return end_part(booking, index, {Ending::unstarted}, now);
  part.kill_by = next_second(now) + grace;
  touch(booking, true);
}

void Bookings::end_part(Booking& booking, std::size_t index, Outcome outcome, Instant now) {
  booking.parts[index].status.phase = peer::PartPhase::ended;
  booking.parts[index].status.outcome = std::move(outcome);
  const bool submitted = booking.secured || booking.parts[index].waiting_since;
  if (submitted && now >= booking.spec->parts[index].interval.start - settings_.margin) {
    diary_.strike_after_epilog(booking.key(), index, next_second(now));
  } else {
    diary_.strike(booking.key(), index);
  }
  changes_.gained = true;
  if (in_possession_.erase({booking.key(), index}) > 0) {
    for (const BookingKey waiting : std::exchange(awaiting_clearance_, {})) timers_.set(waiting, Instant{});
  }
  if (booking.is_over()) order(booking, command::Dispose{});
  touch(booking, true);
}

void Bookings::forget_if_done(Booking& booking) {
  if (!booking.released || !booking.is_over()) return;
  const BookingKey key = booking.key();
  timers_.cancel(key);
  changes_.to_report.erase(key);
  bookings_.erase(key);
}

void Bookings::on_event(BackendEvent news, Instant now) {
  Booking* booking = find_mutable(news.key);
  if (booking == nullptr || booking->is_over()) return;
  std::visit([&](const auto& what) { on(*booking, what, now); }, news.what);
  forget_if_done(*booking);
}

void Bookings::on(Booking& booking, const event::Secured& secured, Instant) {
  booking.secured = true;
  for (std::size_t index = 0; index < secured.native_ids.size(); ++index) {
    booking.parts.at(index).status.native_id = secured.native_ids[index];
  }
  touch(booking, false);
}

void Bookings::on(Booking& booking, const event::Lost& lost, Instant) {
  booking.permanent = lost.permanent;
  booking.cause = lost.cause;
  set_trouble(booking, lost.why);
}

void Bookings::on(Booking& booking, const event::Queued& queued, Instant) {
  PartRecord& part = booking.parts.at(queued.part);
  part.status.waits_for = part.waiting_since ? std::nullopt : queued.waits_for;
  if (queued.allocated) part.status.allocated = queued.allocated;
  touch(booking, false);
}

void Bookings::on(Booking& booking, const event::Ready& ready, Instant now) {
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

void Bookings::on(Booking& booking, const event::Started& started, Instant) {
  PartRecord& part = booking.parts.at(started.part);
  if (!part.may_be_running()) return;
  part.status.phase = peer::PartPhase::running;
  part.status.began = started.at;
  touch(booking, false);
}

void Bookings::on(Booking& booking, const event::Ended& ended, Instant now) {
  PartRecord& part = booking.parts.at(ended.part);
  if (part.ended()) return;
  part.status.finished = now;
  end_part(booking, ended.part,
           part.start_signal ? ended.outcome : Outcome{Ending::unstarted, {}, ended.outcome.detail}, now);
}

void Bookings::on(Booking& booking, const event::Extended& stretched, Instant) {
  if (const auto ticket = std::exchange(booking.extending, std::nullopt)) {
    changes_.extensions.push_back({*ticket, stretched.refusal});
  }
}

}  // namespace tutti::agent
