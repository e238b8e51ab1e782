// What the broker stores of a job.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/placement/search_request.hpp"
#include "core/model/job.hpp"
#include "core/protocol/booking.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

struct Reason {
  OpenEnum<ReasonCode> code;
  std::string text;
  std::vector<Blocker> blockers;

  TUTTI_FIELDS(code, text, blockers)
};

// A part, or a split part's share, on one cluster.
struct Piece {
  std::size_t part = 0;
  std::string name;
  std::string cluster;
  std::int64_t nodes = 0;  // of a share
  Seconds offset{0};
  Seconds length{0};
  Size charge;
  peer::PartStatus status;  // as its agent last told it

  [[nodiscard]] bool ended() const { return status.phase == peer::PartPhase::ended; }
  void take_status(peer::PartStatus told);
  TUTTI_FIELDS(part, name, cluster, nodes, offset, length, charge, status)
};

// A plan's booking on one cluster.
struct Leg {
  std::string cluster;
  std::vector<BookingKey> replaces;
  bool placeholder = false;
  bool secured = false;

  TUTTI_FIELDS(cluster, replaces, placeholder, secured)
};

// How a run that has begun will be said to have ended.
struct Verdict {
  JobState state = JobState::failed;
  Reason reason;
  bool may_requeue = false;

  TUTTI_FIELDS(state, reason, may_requeue)
};

// One attempt: a start and a place on every cluster, decided together.
struct Plan {
  Attempt attempt{};
  Time start{};
  Seconds duration{0};
  std::optional<Time> kept_from;  // of a preemptor
  bool firm = false;              // no other job may displace it
  bool gathering = false;         // only its placeholders are committed, and its start is an estimate
  std::vector<Piece> pieces;
  std::vector<Leg> legs;
  std::vector<Route> routes;
  std::vector<std::string> properties;  // that its queue required

  std::optional<std::string> trouble;  // why it must move
  bool outdated = false;               // the job's times have changed, so its start is not worth keeping
  std::optional<Seconds> cued;         // go is stored for every stage up to this offset
  std::optional<Verdict> verdict;
  bool stopping = false;  // from then on the verdict stands

  [[nodiscard]] Time end() const { return start + duration; }
  [[nodiscard]] Interval stretch(const Piece& piece) const {
    return {start + piece.offset, start + piece.offset + piece.length};
  }
  [[nodiscard]] bool has_cued(const Piece& piece) const { return cued && piece.offset <= *cued; }
  [[nodiscard]] const Leg* leg_on(const std::string& cluster) const;
  [[nodiscard]] bool is_committed(const Leg& leg) const { return leg.placeholder || !gathering; }
  [[nodiscard]] bool is_secured() const;
  [[nodiscard]] Size charge() const;
  [[nodiscard]] std::string cluster_names() const;  // "alpha, beta"

  TUTTI_FIELDS(attempt, start, duration, kept_from, firm, gathering, pieces, legs, routes, properties,
               trouble, outdated, cued, verdict, stopping)
};

struct JobRecord {
  JobId id{};
  std::string user;
  std::string key;
  Instant submitted{};
  int priority = default_priority;

  // Found out at admission.
  bool vetted = false;  // every cluster that it may use was asked
  bool frugal = false;
  Size least;

  JobState state = JobState::pending;
  Reason reason;
  int run = 1;
  Attempt last_attempt{};
  Attempt last_cued{};
  std::optional<Plan> plan;  // a finished job keeps the one that it ran under
  bool cancelled = false;    // so it is not run again, whatever its verdict
  std::vector<JobId> evicted_by;
  std::map<std::string, std::string> ran_on;  // where each piece's log is
  std::optional<Instant> finished;
  std::vector<Event> history;
  std::map<std::string, std::int64_t> misses;  // since it last started, by cluster and cause

  TUTTI_FIELDS(id, user, key, submitted, priority, vetted, frugal, least, state, reason, run, last_attempt,
               last_cued, plan, cancelled, evicted_by, ran_on, finished, history, misses)
};

struct Job : JobRecord {
  std::shared_ptr<const JobSpec> spec;

  // None of the rest is stored.
  bool provisional = false;           // not yet accepted: nobody has been told of it
  std::unique_ptr<Plan> moving_from;  // shown until the new plan is secured
  Instant moved_at{};
  int setbacks = 0;
  Instant retry_at{};
  std::optional<Instant> first_placeholder_ready;
  std::optional<Time> extending_to;

  [[nodiscard]] BookingKey booking() const { return {id, plan->attempt}; }
  [[nodiscard]] bool is_live() const { return plan && !is_final(state); }
  [[nodiscard]] bool has_begun() const { return plan && plan->cued; }
  // It has begun, or is about to and cannot be displaced.
  [[nodiscard]] bool is_active() const { return is_live() && (plan->cued || plan->firm); }
  [[nodiscard]] bool is_waiting() const { return !is_final(state) && !has_begun(); }
};

// A plan with no attempt yet, for a job of `duration` that starts at the beginning of the layout's window.
Plan draft_plan(const JobShape& shape, const Placement& layout, Seconds duration);

// What a plan asks of one of its clusters.
peer::BookingRequest terms_of(const Job& job, const Plan& plan, const Leg& leg);

}  // namespace tutti::broker
