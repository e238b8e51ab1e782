#include "broker/engine/feed.hpp"

#include <algorithm>
#include <utility>

namespace tutti::broker {
namespace {

constexpr std::size_t events_kept = 100'000;

}  // namespace

client::Events Feed::events_after(std::optional<std::int64_t> cursor) const {
  const auto first = std::ranges::upper_bound(events_, cursor.value_or(0), {}, &Event::cursor);
  client::Events page{{first, first + std::min(events_.end() - first, client::largest_page)}};
  page.cursor = !page.events.empty() ? page.events.back().cursor
                : events_.empty()    ? 0
                                     : events_.back().cursor;
  page.missed = cursor && !page.events.empty() && page.cursor - *cursor > std::ssize(page.events);
  return page;
}

void Feed::poll(const ReplyTo& to, Answer answer) {
  if (auto reply = answer(false)) return world_.replies.send(to, *std::move(reply));
  polls_.push_back({to, world_.now() + client::longest_poll - Seconds{1}, std::move(answer)});
}

void Feed::recall() {
  for (const auto& [id, job] : world_.jobs.all())
    events_.insert(events_.end(), job.history.begin(), job.history.end());
  std::ranges::sort(events_, {}, &Event::cursor);
}

Instant Feed::publish(const std::vector<Event>& events) {
  events_.insert(events_.end(), events.begin(), events.end());
  while (events_.size() > events_kept) events_.pop_front();
  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const bool last_chance = world_.now() >= poll->deadline;
    if (events.empty() && !last_chance) break;
    auto reply = poll->answer(last_chance);
    const bool answered = reply.has_value();
    if (answered) world_.replies.send(poll->to, *std::move(reply));
    poll = answered ? polls_.erase(poll) : std::next(poll);
  }
  return polls_.empty() ? Instant{never} : polls_.front().deadline;
}

}  // namespace tutti::broker
