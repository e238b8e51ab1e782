// At a site that is polled, defers a hold until the back end has read the site again, so that no booking is
// made, and no other is given up, on the strength of a stale view. The broker plans each job around the holds
// that it sent before, so the probes and holds that follow a deferred hold wait behind it. A probe
// may also ask for a fresh view itself.
#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "core/protocol/peer.hpp"

namespace tutti::agent {

class HoldGate {
 public:
  // Call this with each message from the broker, in order. If the message must wait, the gate moves it into
  // its queue and returns true.
  bool defers(peer::ToAgent& message, Instant now);
  void note_fresh_view(Instant now);
  void forget_view() { fresh_until_ = {}; }
  // Returns the deferred messages once a fresh view has come, or once the wait for one has timed out.
  std::vector<peer::ToAgent> take_due(Instant now);
  void drop_all() { *this = {}; }

  // Returns true once each time that the back end should be asked for a fresh view.
  bool take_refresh_request() { return std::exchange(refresh_requested_, false); }
  [[nodiscard]] Instant wake() const { return due_; }

 private:
  [[nodiscard]] bool must_stay_in_order(const peer::ToAgent& message) const;

  std::vector<peer::ToAgent> deferred_;
  Instant due_ = never;
  Instant fresh_until_{};
  bool refresh_requested_ = false;
};

}  // namespace tutti::agent
