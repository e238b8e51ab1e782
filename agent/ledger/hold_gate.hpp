// Keeps a hold back until the site has been looked at afresh, so that no booking is made, and no other given
// up, on the strength of a stale view. The broker plans each job around the holds before it, so whatever
// follows the hold waits behind it.
#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "core/protocol/peer.hpp"

namespace tutti::agent {

class HoldGate {
 public:
  // Takes the message, if it must wait. Call with each one, in order.
  bool keeps(peer::ToAgent& message, Instant now);
  void note_fresh_view(Instant now);
  // The messages that need wait no longer.
  std::vector<peer::ToAgent> take_due(Instant now);
  void drop_all() { *this = {}; }

  // True once for each view that is needed.
  bool take_request() { return std::exchange(requested_, false); }
  [[nodiscard]] Instant wake() const { return due_; }

 private:
  [[nodiscard]] bool must_keep_its_turn(const peer::ToAgent& message) const;

  std::vector<peer::ToAgent> waiting_;
  Instant due_ = never;
  Instant fresh_until_{};
  bool requested_ = false;
};

}  // namespace tutti::agent
