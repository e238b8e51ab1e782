// What the agent's two threads tell each other: how things should be at the site, and how they are.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/backends/batch/scheduler.hpp"

namespace tutti::agent {

struct BatchSettings {
  bool reserve = true;  // or else wait in the queue, as a placeholder
  Overhead overhead;
  Seconds idle_limit{120};
  Seconds poll_interval{5};
  bool respect_plans = true;
  std::optional<Seconds> epilog_time;  // instead of what is observed

  // How much longer than its part a job's time limit is.
  [[nodiscard]] Seconds limit_overhead() const {
    return overhead.grace + (reserve ? overhead.early : idle_limit);
  }
};

struct DesiredBooking {
  struct Part {
    Time kept_until{};
    bool arrived = false;  // its shepherd has been seen, so it never gets a second job
    bool began = false;
    bool over = false;
  };

  std::shared_ptr<const BookingSpec> contract;
  std::vector<BookingKey> replaces;
  std::vector<Part> parts;
  std::uint64_t stretches = 0;  // asked for so far
  bool secured = false;
};

using Wishes = std::map<BookingKey, DesiredBooking>;

inline bool wants(const Wishes& wishes, const PartId& id) {
  const auto found = wishes.find(id.key);
  return found != wishes.end() && id.part < found->second.parts.size() && !found->second.parts[id.part].over;
}

// Whether a booking that replaces this one has yet to get its own place at the site.
inline bool awaits_successor(const Wishes& wishes, BookingKey key) {
  return std::ranges::any_of(wishes, [key](const auto& entry) {
    return !entry.second.secured && std::ranges::count(entry.second.replaces, key) > 0;
  });
}

struct Findings {
  struct Failure {
    PartId part;
    std::string why;
    bool for_good = false;
    std::optional<PendingReason> cause;
  };

  std::optional<std::string> silence;  // why the site cannot be used
  std::optional<SiteView> view;        // if it has changed
  bool fresh = false;                  // all of it has just been read
  std::vector<BackendEvent> news;
  std::vector<Failure> failures;
  std::map<PartId, std::string> landed;  // the hosts of running jobs
  std::map<PartId, std::string> fates;   // what the site says of parts that are over
  Instant again = never;
};

}  // namespace tutti::agent
