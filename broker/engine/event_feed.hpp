// The recent events of all jobs, and the long-polling requests that wait for the next one.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "broker/clusters/clock.hpp"
#include "broker/engine/call.hpp"

namespace tutti::broker {

class EventFeed {
 public:
  // Returns the reply if there is one yet. With `timed_out` it must return one.
  using TryReply = std::function<std::optional<client::ReplyBody>(bool timed_out)>;

  explicit EventFeed(const Clock& clock) : clock_(clock) {}

  // At a start: takes the events that are in the stored jobs' histories, in any order.
  void restore(std::vector<Event> events);

  // Takes a step's events, and answers the requests that were waiting for them or have waited long enough.
  // Returns when to call it again.
  Instant publish(const std::vector<Event>& events);

  // Calls `try_reply` now and after each event, until it gives a reply.
  void poll(const Call& call, TryReply try_reply);

  // Those that are wanted, among one page of the events after the cursor.
  [[nodiscard]] client::Events events_after(std::optional<std::int64_t> cursor,
                                            const std::function<bool(const Event&)>& is_wanted) const;
  [[nodiscard]] std::int64_t newest() const { return events_.empty() ? 0 : events_.back().cursor; }

 private:
  struct Poll {
    Call call;
    Instant deadline{};
    TryReply try_reply;
  };

  const Clock& clock_;
  std::list<Poll> polls_;  // in order of their deadlines
  std::deque<Event> events_;
  bool was_cut_short_ = false;
};

}  // namespace tutti::broker
