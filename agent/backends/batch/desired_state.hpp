// What the agent wants to exist in the batch system. The event loop's thread derives it from the ledger's
// commands, and hands copies to the reconciler.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "agent/backends/part_id.hpp"
#include "agent/ledger/backend_messages.hpp"

namespace tutti::agent {

struct DesiredBooking {
  struct Part {
    Time kept_until{};           // the part's end, or a later one while an extension is being negotiated
    bool shepherd_seen = false;  // its shepherd has reported, so the part must never get a second job
    bool began = false;
    bool overdue = false;  // its shepherd has failed to start or to stop it, so its job must be cancelled
    bool over = false;
  };

  std::shared_ptr<const BookingSpec> spec;
  std::vector<BookingKey> replaces;  // bookings that this one has moved from, or has preempted
  std::vector<Part> parts;
  std::uint64_t extensions = 0;  // how many Extend commands have come
  bool secured = false;          // Secured has been reported
};

using DesiredState = std::map<BookingKey, DesiredBooking>;

// Whether the part is booked, and is neither over nor overdue.
inline bool wants(const DesiredState& desired_state, const PartId& id) {
  const auto found = desired_state.find(id.key);
  return found != desired_state.end() && id.part < found->second.parts.size() &&
         !found->second.parts[id.part].over && !found->second.parts[id.part].overdue;
}

// Whether a booking that replaces this one has yet to get its own place at the site.
inline bool awaits_successor(const DesiredState& desired_state, BookingKey key) {
  return std::ranges::any_of(desired_state, [key](const auto& entry) {
    return !entry.second.secured && std::ranges::count(entry.second.replaces, key) > 0;
  });
}

}  // namespace tutti::agent
