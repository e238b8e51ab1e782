// A plan is the broker's decision for one attempt at a job: a start, and a place on every cluster.
//
// The scheduler makes drafts freely. Once a draft is committed it is the job's plan,
// and only Lifecycle changes it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "broker/jobs/reason.hpp"
#include "broker/placement/search_request.hpp"
#include "core/protocol/booking.hpp"

namespace tutti::broker {

// A part on the cluster that was chosen for it. A split part has one of these for each of its clusters.
struct PlannedPart {
  std::size_t part = 0;  // its index among the parts of the job's description
  std::string name;      // "ocean", or for the shares of a split part "ocean.0", "ocean.1"...
  std::string cluster;
  std::int64_t nodes = 0;  // in this share of a split part, and 0 for any other part
  Seconds offset{0};       // from the job's start; the parts that have the same offset form a stage
  Seconds length{0};
  Size charge;                        // what it counts for, under limits and in usage
  peer::PartStatus status;            // as its agent last reported it
  Instant go_at{};                    // when its go was decided, if it has had one
  bool waited_for_cleanup = false;    // its agent has reported `awaits_cleanup` at some time
  std::optional<Instant> idle_since;  // while its placeholder waits at the barrier

  [[nodiscard]] bool ended() const { return status.phase == peer::PartPhase::ended; }
  // Returns whether the job has to be stored for this.
  bool update_status(peer::PartStatus reported);

  TUTTI_FIELDS(part, name, cluster, nodes, offset, length, charge, status, go_at, waited_for_cleanup,
               idle_since)
};

// How a plan's placeholders on one cluster stand. They can be withdrawn and sent again, while those on other
// clusters keep their places.
struct PlaceholderRecord {
  bool withheld = false;  // they are not at the site just now
  Attempt
      attempt{};  // once they have been withdrawn, the number that their booking has instead of the plan's
  Seconds idle_limit{0};  // how long the site lets them wait at the barrier
  Instant sent_at{};
  Time expected_start{};  // when they were sent
  Seconds delay{0};       // how much later than expected they last started
  int withdrawals = 0;
  Instant backoff_until{};

  TUTTI_FIELDS(withheld, attempt, idle_limit, sent_at, expected_start, delay, withdrawals, backoff_until)
};

// A plan's booking on one cluster, which covers all of its parts there.
struct ClusterBooking {
  std::string cluster;
  std::vector<BookingKey> replaces;  // other bookings there, which the agent drops when it commits this one
  bool placeholder = false;
  bool secured = false;  // the agent has stored it, and the site's own scheduler holds it too
  PlaceholderRecord placeholders;

  [[nodiscard]] bool has_placeholders_sent() const { return placeholder && !placeholders.withheld; }

  TUTTI_FIELDS(cluster, replaces, placeholder, secured, placeholders)
};

// The final state and the reason that a job which has begun will get, once its parts have stopped.
struct Verdict {
  JobState state = JobState::failed;
  Reason reason;
  bool may_requeue = false;  // the job's own commands are not to blame
  bool restarts = false;     // its `restarts` name this ending, and allow one more

  TUTTI_FIELDS(state, reason, may_requeue, restarts)
};

struct Plan {
  // How the scheduler chose the start. This decides the phase that a commit puts the job in, and stays with
  // the plan in the phases after that.
  enum class Kind {
    movable,     // a reservation for later: the phase is reserved, or pinned if the job named its start
    firm,        // it starts as soon as its clusters can start anything: the phase is pinned
    preempting,  // it starts once its victims have had their grace: the phase is preempting
    estimated,   // only its placeholders are committed, so its start is an estimate: the phase is gathering
  };

  Kind kind = Kind::movable;
  Attempt attempt{};
  Time start{};
  Seconds duration{0};
  // A preempting plan keeps what its victims free from this time until its start.
  std::optional<Time> kept_from;
  std::vector<PlannedPart> parts;
  std::vector<ClusterBooking> bookings;
  std::vector<Route> routes;
  std::vector<std::string> properties;  // that the job's queue required of nodes
  bool fewest_nodes = false;            // the job was under a limit on nodes

  std::optional<std::string> must_move;  // why the plan cannot start as it is, and has to be replaced
  bool start_is_outdated = false;   // the job's times were changed, so a new plan need not keep this start
  std::optional<Seconds> go_stage;  // go is stored for every stage up to this offset
  std::optional<Verdict> verdict;   // it may still change until the job is stopping

  [[nodiscard]] Time end() const { return start + duration; }
  [[nodiscard]] Interval interval_of(const PlannedPart& part) const {
    return {start + part.offset, start + part.offset + part.length};
  }
  [[nodiscard]] bool has_go(const PlannedPart& part) const { return go_stage && part.offset <= *go_stage; }
  [[nodiscard]] bool is_firm() const { return kind == Kind::firm || kind == Kind::preempting; }

  [[nodiscard]] const ClusterBooking* booking_on(const std::string& cluster) const;
  [[nodiscard]] ClusterBooking* booking_on(const std::string& cluster);
  [[nodiscard]] bool is_committed(const ClusterBooking& booking) const {
    return booking.has_placeholders_sent() || kind != Kind::estimated;
  }
  [[nodiscard]] Attempt attempt_of(const ClusterBooking& booking) const {
    return std::max(attempt, booking.placeholders.attempt);
  }
  [[nodiscard]] bool is_secured() const;
  [[nodiscard]] bool has_placeholders() const;

  // What all of its parts count for, and what those that have yet to end do.
  [[nodiscard]] Size charge() const;
  [[nodiscard]] Size charge_in_use() const;
  // Cores on shared nodes are charged as the fewest nodes that could hold them. A plan that was made under no
  // limit on nodes may have spread them over more, and all of those count against a limit that has come
  // since.
  [[nodiscard]] Size size_under_limits(const PlannedPart& part) const;

  [[nodiscard]] std::int64_t node_seconds() const;
  [[nodiscard]] std::string cluster_names() const;  // "alpha, beta"
};

// A movable plan, with no attempt number yet, that starts at the beginning of the placement's window.
Plan draft_plan(const JobShape& shape, const Placement& placement, Seconds duration);

}  // namespace tutti::broker
