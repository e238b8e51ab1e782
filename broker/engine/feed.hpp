// The stream of jobs' events, and the requests that wait on it.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>

#include "broker/engine/world.hpp"

namespace tutti::broker {

class Feed {
 public:
  using Answer = std::function<std::optional<client::ReplyBody>(bool last_chance)>;

  explicit Feed(World& world) : world_(world) {}

  // Rebuilds the stream from the jobs' histories.
  void recall();

  // Takes in a step's events, and answers those who were waiting for them or have waited long enough.
  Instant publish(const std::vector<Event>& events);

  // Tries `answer` now and after each event, until it gives a reply.
  void poll(const ReplyTo& to, Answer answer);

  [[nodiscard]] client::Events events_after(std::optional<std::int64_t> cursor) const;

 private:
  struct Poll {
    ReplyTo to;
    Instant deadline{};
    Answer answer;
  };

  World& world_;
  std::list<Poll> polls_;  // in order of their deadlines
  std::deque<Event> events_;
};

}  // namespace tutti::broker
