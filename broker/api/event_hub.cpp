#include "broker/api/event_hub.hpp"

#include <algorithm>

#include "core/report/json.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::api {

EventBatch::EventBatch(const client::Events& page) : cursor(page.cursor) {
  for (const Event& event : page.events) {
    entries.push_back({event.cursor, event.job, event.state,
                       fmt::format("id: {}\ndata: {}\n\n", event.cursor, report::json_of(event))});
  }
}

void EventHub::start(std::int64_t cursor) {
  const std::scoped_lock lock(mutex_);
  if (thread_.joinable()) return;
  oldest_ = newest_ = cursor;
  thread_ = std::jthread([this, cursor](const std::stop_token& stop) { follow(cursor, stop); });
}

std::optional<EventHub::Batches> EventHub::await(std::int64_t cursor, Millis patience,
                                                 const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  published_.wait_for(lock, stop, patience, [&] { return newest_ > cursor; });
  if (cursor < oldest_) return std::nullopt;
  return Batches(std::ranges::upper_bound(batches_, cursor, {}, &EventBatch::cursor), batches_.end());
}

// Each batch wakes every stream, so events that come close together are gathered into one.
void EventHub::follow(std::int64_t cursor, const std::stop_token& stop) {
  constexpr Millis time_to_gather{100};
  LocalRequester broker(post_, "", stop);
  do {
    try {
      const auto page = broker.ask<client::Events>(client::ReadEvents{cursor, true});
      if (std::exchange(cursor, page.cursor) != page.cursor) publish(page);
    } catch (const client::ClientError&) {  // NOLINT(bugprone-empty-catch): the broker is busy, or stopping
    }
  } while (stream::pause_for(time_to_gather, stop));
}

void EventHub::publish(const client::Events& page) {
  constexpr std::int64_t events_kept = 20'000;
  auto batch = std::make_shared<const EventBatch>(page);
  std::unique_lock lock(mutex_);
  batches_.push_back(std::move(batch));
  newest_ = page.cursor;
  while (!batches_.empty() && (page.missed || newest_ - oldest_ > events_kept)) {
    oldest_ = batches_.front()->cursor;
    batches_.pop_front();
  }
  lock.unlock();
  published_.notify_all();
}

}  // namespace tutti::api
