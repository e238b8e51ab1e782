// A queue of timers for state machines that are told the time, and do not read a clock.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/model/time.hpp"

namespace tutti {

// Keeps at most one due time for each key.
template <class Key>
class Timers {
 public:
  // Replaces the key's due time. Setting it to `never` cancels the timer.
  void set(Key key, Instant due) {
    if (const auto old = due_.find(key); old != due_.end()) {
      if (old->second == due) return;
      order_.erase({old->second, key});
      due_.erase(old);
    }
    if (due >= never) return;
    due_.emplace(key, due);
    order_.emplace(due, key);
  }

  void cancel(Key key) { set(key, never); }
  [[nodiscard]] bool is_set(Key key) const { return due_.contains(key); }

  // Removes and returns the key that is due earliest, if any is due by `now`.
  std::optional<Key> pop_due(Instant now) {
    if (next() > now) return std::nullopt;
    const Key key = order_.begin()->second;
    cancel(key);
    return key;
  }

  [[nodiscard]] Instant next() const { return order_.empty() ? Instant{never} : order_.begin()->first; }

 private:
  std::map<Key, Instant> due_;
  std::set<std::pair<Instant, Key>> order_;
};

}  // namespace tutti
