// The messages other than probes that wait for a search, in the order in which they came: holds, commits that
// have no hold, and requests for victims. A message about a booking whose hold or commit waits here must wait
// behind it. Any other message, such as a go or a stop for another job, does not wait.
#pragma once

#include <deque>
#include <set>

#include "core/protocol/peer.hpp"

namespace tutti::agent {

class SearchBacklog {
 public:
  [[nodiscard]] bool empty() const { return messages_.empty(); }
  // Whether the message names a booking that a waiting message is about.
  [[nodiscard]] bool has_booking_of(const peer::ToAgent& message) const;

  void add(peer::ToAgent message);
  peer::ToAgent take();  // the backlog must not be empty
  void drop_all() { *this = {}; }

 private:
  std::deque<peer::ToAgent> messages_;
  std::multiset<BookingKey> keys_;  // of the messages that have one
};

}  // namespace tutti::agent
