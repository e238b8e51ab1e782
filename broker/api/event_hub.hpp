// Reads the newest events once for all open event streams, so that their number costs the broker's thread
// nothing. Any thread may call this.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "broker/api/local_requester.hpp"

namespace tutti::api {

// The events after one cursor, up to another.
struct EventBatch {
  struct Entry {
    std::int64_t cursor = 0;
    JobId job{};
    JobState state{};
    std::string text;  // as a server-sent event
  };

  explicit EventBatch(const client::Events& page);

  std::vector<Entry> entries;
  std::int64_t cursor = 0;
};

class EventHub {
 public:
  using Batches = std::vector<std::shared_ptr<const EventBatch>>;

  explicit EventHub(const PostRequest& post) : post_(post) {}

  // Call this before await(), with any recent cursor. The hub does nothing until then.
  void start(std::int64_t cursor);

  // The batches that hold the events after the cursor; none if no event has come in that time. Returns
  // nothing if the cursor is too old for the hub, so that the broker must be asked.
  std::optional<Batches> await(std::int64_t cursor, Millis patience, const std::stop_token& stop);

 private:
  void follow(std::int64_t cursor, const std::stop_token& stop);
  void publish(const client::Events& page);

  const PostRequest& post_;
  std::mutex mutex_;  // guards the rest
  std::condition_variable_any published_;
  std::deque<std::shared_ptr<const EventBatch>> batches_;
  std::int64_t oldest_ = 0;  // every event after this cursor is in the batches
  std::int64_t newest_ = 0;
  std::jthread thread_;
};

}  // namespace tutti::api
