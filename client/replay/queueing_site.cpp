#include "client/replay/queueing_site.hpp"

#include <algorithm>

#include "core/model/idset.hpp"

namespace tutti::replay {

void QueueingSite::submit(std::size_t index, Instant now) {
  const LoggedJob& job = outcomes().jobs[index].logged;
  scheduler_.submit({index, job.nodes, job.estimate});
  schedule_at_ = now;
}

void QueueingSite::apply(const agent::BackendCommand& command, Instant now) {
  if (std::holds_alternative<agent::command::Secure>(command.what)) return secure(*command.spec, now);
  if (uses_placeholders_ && std::holds_alternative<agent::command::Prepare>(command.what)) return;
  Site::apply(command, now);
  const auto booking = find(command.spec->key);
  if (booking == bookings_.end()) return;
  if (const auto* start = std::get_if<agent::command::Start>(&command.what))
    end_idling(booking->second, std::max(start->start_signal.at, now));
  if (!std::holds_alternative<agent::command::Dispose>(command.what)) return;
  end_idling(booking->second, now);
  scheduler_.remove(booking->first);
  bookings_.erase(booking);
  schedule_at_ = now;
}

void QueueingSite::secure(const agent::BookingSpec& spec, Instant now) {
  const agent::BookedPart& part = spec.parts.front();
  const EasyScheduler::Id id = next_id_++;
  const std::int64_t nodes = minimum_size_of(part.demand.request).whole_nodes;
  if (uses_placeholders_) {
    scheduler_.submit({id, nodes, spec.idle_limit.value_or(idle_limit_) + part.interval.length()});
  } else if (!scheduler_.reserve(id, {parse_idset(part.grant.ranks), part.interval})) {
    return emit(now, {spec.key, agent::event::Lost{"the site has taken its nodes"}});
  }
  bookings_[id] = {spec.key, nodes};
  emit(now, {spec.key, agent::event::Secured{}});
  schedule_at_ = now;
}

QueueingSite::Bookings::iterator QueueingSite::find(BookingKey key) {
  return std::ranges::find(bookings_, key, [](const auto& entry) { return entry.second.key; });
}

void QueueingSite::end_idling(Booking& booking, Instant now) {
  if (const auto since = std::exchange(booking.idle_since, std::nullopt))
    outcomes().idle_node_seconds +=
        std::chrono::duration<double>(now - *since).count() * static_cast<double>(booking.nodes);
}

bool QueueingSite::report(agent::Ledger& ledger, Instant now) {
  for (; !ends_.empty() && ends_.begin()->first <= now; ends_.erase(ends_.begin())) {
    scheduler_.remove(ends_.begin()->second);
    schedule_at_ = now;
  }
  if (schedule_at_ <= now) schedule(now);
  // Views are most of a replay's cost, and matter only while the broker has a job to place.
  const bool shows_view = outcomes().pending_at_broker > 0 && std::exchange(view_is_stale_, false);
  if (shows_view) ledger.on_site_view(view(), now);
  return Site::report(ledger, now) || shows_view;
}

Instant QueueingSite::wake() const {
  if (view_is_stale_ && outcomes().pending_at_broker > 0) return {};
  return std::min({Site::wake(), schedule_at_, ends_.empty() ? Instant{never} : ends_.begin()->first});
}

void QueueingSite::schedule(Instant now) {
  schedule_at_ = never;
  view_is_stale_ = true;
  for (const EasyScheduler::Id id : scheduler_.schedule(this_second(now))) {
    if (const auto booking = bookings_.find(id); booking != bookings_.end()) {
      booking->second.idle_since = now;
      emit(now, {booking->second.key, agent::event::Queued{.allocated = this_second(now)}});
      emit(now, {booking->second.key, agent::event::Ready{}});
    } else {
      outcomes().note_start(id, now);
      ends_.emplace(this_second(now) + outcomes().jobs[id].logged.run, id);
    }
  }
  if (uses_placeholders_ && !bookings_.empty()) report_places(now);
}

// Only the first job of the queue has a planned start.
void QueueingSite::report_places(Instant now) {
  for (std::int64_t position = 0; const EasyScheduler::Job& job : scheduler_.queue()) {
    ++position;
    const auto booking = bookings_.find(job.id);
    if (booking == bookings_.end()) continue;
    agent::event::Queued place{.queue_position = position};
    if (position == 1) place.estimated_start = scheduler_.plan()->interval.start;
    if (std::exchange(booking->second.reported, place) != place) emit(now, {booking->second.key, place});
  }
}

agent::SiteView QueueingSite::view() const {
  agent::SiteView view = empty_view();
  for (const auto& [id, job] : scheduler_.running()) view.load.push_back({to_idset(job.ranks), job.interval});
  if (const auto& plan = scheduler_.plan()) view.load.push_back({to_idset(plan->ranks), plan->interval});
  return view;
}

}  // namespace tutti::replay
