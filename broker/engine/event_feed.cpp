#include "broker/engine/event_feed.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tutti::broker {

void EventFeed::restore(std::vector<Event> events) {
  std::ranges::sort(events, {}, &Event::cursor);
  events_.assign(std::make_move_iterator(events.begin()), std::make_move_iterator(events.end()));
}

Instant EventFeed::publish(const std::vector<Event>& events) {
  constexpr std::size_t events_kept = 100'000;
  events_.insert(events_.end(), events.begin(), events.end());
  while (events_.size() > events_kept) events_.pop_front();

  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const bool timed_out = clock_.now() >= poll->deadline;
    if (events.empty() && !timed_out) break;
    auto reply = poll->try_reply(timed_out);
    const bool answered = reply.has_value();
    if (answered) poll->call.reply(*std::move(reply));
    poll = answered ? polls_.erase(poll) : std::next(poll);
  }
  return polls_.empty() ? Instant{never} : polls_.front().deadline;
}

void EventFeed::poll(const Call& call, TryReply try_reply) {
  if (auto reply = try_reply(false)) return call.reply(*std::move(reply));
  polls_.push_back({call, clock_.now() + client::longest_poll - Seconds{1}, std::move(try_reply)});
}

client::Events EventFeed::events_after(std::optional<std::int64_t> cursor) const {
  const auto first = std::ranges::upper_bound(events_, cursor.value_or(0), {}, &Event::cursor);
  client::Events page{{first, first + std::min(events_.end() - first, client::largest_page)}};
  page.cursor = !page.events.empty() ? page.events.back().cursor
                : events_.empty()    ? 0
                                     : events_.back().cursor;
  page.missed = cursor && !page.events.empty() && page.cursor - *cursor > std::ssize(page.events);
  return page;
}

}  // namespace tutti::broker
