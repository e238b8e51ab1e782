#include "broker/engine/event_feed.hpp"
#include "broker/placement/work_budget.hpp"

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
  constexpr std::size_t events_a_job_view = 50;  // about what one costs to send
  events_.insert(events_.end(), events.begin(), events.end());
  while (events_.size() > events_kept) events_.pop_front();

  // Many requests may each be owed a long page, and those that do not fit this step are answered in the next.
  WorkBudget sent(2 * client::largest_page);
  const bool has_news = !events.empty() || std::exchange(was_cut_short_, false);
  for (auto poll = polls_.begin(); poll != polls_.end() && !sent.is_spent();) {
    const bool timed_out = clock_.now() >= poll->deadline;
    if (!has_news && !timed_out) break;
    auto reply = poll->try_reply(timed_out);
    if (!reply) {
      ++poll;
      continue;
    }
    const auto* page = std::get_if<client::Events>(&*reply);
    sent.spend(page != nullptr ? page->events.size() : events_a_job_view);
    poll->call.reply(*std::move(reply));
    poll = polls_.erase(poll);
  }
  was_cut_short_ = sent.is_spent();
  if (polls_.empty()) return never;
  return was_cut_short_ ? clock_.now() : polls_.front().deadline;
}

void EventFeed::poll(const Call& call, TryReply try_reply) {
  if (auto reply = try_reply(false)) return call.reply(*std::move(reply));
  polls_.push_back({call, clock_.now() + client::longest_poll - Seconds{1}, std::move(try_reply)});
}

client::Events EventFeed::events_after(std::optional<std::int64_t> cursor,
                                       const std::function<bool(const Event&)>& is_wanted) const {
  const auto first = std::ranges::upper_bound(events_, cursor.value_or(0), {}, &Event::cursor);
  const auto last = first + std::min(events_.end() - first, client::largest_page);
  client::Events page{.cursor = first == last ? newest() : std::prev(last)->cursor};
  std::copy_if(first, last, std::back_inserter(page.events), is_wanted);
  page.missed = cursor && first != last && page.cursor - *cursor > last - first;
  return page;
}

}  // namespace tutti::broker
