// A job together with what the scheduler remembers of it. None of that is stored: a restart looks afresh.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <vector>

#include "broker/clusters/cluster.hpp"
#include "broker/jobs/job.hpp"
#include "broker/placement/window_search.hpp"

namespace tutti::broker {

// Rises whenever something is given back. A job need be looked at again only after a gain that concerns it.
using Epoch = std::uint64_t;

// The queue's order.
struct Rank {
  int urgency = 0;   // its priority, negated
  int standing = 0;  // of its bank, by recent usage over shares
  JobId id{};

  // Only a higher priority displaces a booking: standings change too often for that.
  [[nodiscard]] bool outranks(const Rank& other) const { return urgency < other.urgency; }
  auto operator<=>(const Rank&) const = default;
};

enum class Place {
  none,      // it has begun, cannot move, or waits for something other than resources
  backlog,   // it has no booking, and may start or be reserved
  reserved,  // it has a booking that may move; these count towards the reservation depth
  kept,      // it has evicted others, and starts as soon as they have gone
  watching,  // it has no window now, but may have after any gain
  parked,    // it has no window, and will have none until a cluster or the policy changes
};

// The least that a part needs, for ruling a job out without asking any cluster.
struct Need {
  std::vector<Cluster*> clusters;  // empty for any
  MinimumSize floor;
  Seconds offset{0};
  Seconds length{0};
  bool split = false;
};

struct ReplyTo {
  std::string user;
  std::string route;
  Ticket ticket{};
};

// What one look at a job is for.
struct Aim {
  enum class Kind { start_now, earliest, preempt, top_up };

  Kind kind = Kind::start_now;
  bool may_start = true;
  bool may_reserve = false;
};

// One look at a job, from the first probe to the decision.
struct Trial {
  Aim aim;
  std::vector<Cluster*> clusters;
  bool replaces_plan = false;
  bool seeks_sooner = false;  // its plan was sound, so no later start is looked for
  int places = 0;             // how it would change the number of reservations

  std::vector<BookingKey> yielding;   // reservations that it may displace, the lowest first
  std::vector<BookingKey> displaced;  // and those that it will
  std::vector<BookingKey> victims;
  std::optional<Plan> draft;     // once set, it is being held
  std::vector<LimitUse> claims;  // of the draft
  Reason reason;
};

struct Tracked : Job {
  Rank rank;
  Place place = Place::none;
  std::vector<LimitUse> claims;  // as charged
  std::vector<Need> needs;
  std::size_t signature = 0;  // the same for jobs that differ only in how long they run

  std::shared_ptr<Trial> trial;  // callbacks hold it weakly, so dropping it calls the trial off
  Epoch looked_at = 0;
  Epoch surveyed_at = 0;  // for its earliest time
  Epoch preemption_tried_at = 0;
  bool awaits_not_before = false;
  bool promoted = false;  // may take its earliest time once, though it is not first
  int refusals = 0;
  std::optional<Instant> eligible_since;
  std::string preemption_note;

  bool vetting = false;
  std::optional<ReplyTo> submitter;
};

}  // namespace tutti::broker
