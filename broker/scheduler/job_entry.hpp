// A job together with what the scheduler remembers of it. None of that is stored: after a restart the
// scheduler looks at every job afresh.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "broker/jobs/job.hpp"
#include "broker/placement/limit_calendar.hpp"
#include "broker/placement/search_request.hpp"
#include "broker/scheduler/job_signature.hpp"
#include "broker/scheduler/part_needs.hpp"

namespace tutti::broker {

// A counter that rises whenever resources are freed. A pending job remembers the generation at which it was
// last tried, and is not tried again until something that it could use has been freed since.
using Generation = std::uint64_t;

// A job's position in the queue. The lowest rank goes first.
struct QueueRank {
  int negated_priority = 0;
  int fair_share = 0;  // how many banks have recently used less of their shares than the job's bank has
  JobId id{};

  // Only a higher priority displaces a reservation: fair share changes too often for that.
  [[nodiscard]] bool may_displace(const QueueRank& other) const {
    return negated_priority < other.negated_priority;
  }

  auto operator<=>(const QueueRank&) const = default;
};

// The lists of the pending queue. A job is on at most one.
enum class QueueList {
  none,          // there is nothing to plan: the job is held, waits for a dependency, is pinned or has begun
  backlog,       // it has no plan, and may be started or given a reservation
  reserved,      // it is in the phase of that name; these jobs count towards the reservation depth
  yielding,      // it is booked for its fixed start, and gives way to a job that could preempt it
  preempting,    // it is in the phase of that name
  blocked,       // it has no window now, but may have one once resources are freed
  inadmissible,  // it has no window, and will have none until a cluster or the policy changes
};

// Each pool has its own lists and its own reservation depth, so that jobs for next month do not take the
// reservations that today's jobs need.
enum class Pool {
  current,
  deferred,  // the job's not-before is far off
};
inline constexpr std::array pools{Pool::current, Pool::deferred};

// What a search found to be in a job's way. WaitReasons shows it for only as long as it is sure to hold.
struct Explanation {
  Reason reason;
  std::vector<JobId> in_the_way;  // the jobs that it names
  bool permanent = false;         // its first blocker lasts until the job or the policy changes
  bool detailed = false;          // the clusters were asked what is short, and not only when there is room
  Generation as_of = 0;
  Instant given_at{};
  Attempt plan{};  // the job's plan at the time, or 0

  void take_blockers_from(const SearchResult& result) {
    reason = result.blockers.empty() ? Reason{} : reason_from(result.blockers);
    in_the_way = result.in_the_way;
    permanent = result.over_limit_alone;
  }
};

struct PlanningAttempt;

struct JobEntry : Job {
  QueueRank rank;
  QueueList list = QueueList::none;
  Pool pool = Pool::deferred;            // so that a restart leaves a deferred booking there; see pool_for()
  std::vector<std::size_t> reserved_on;  // the indexes of its clusters, while it is on the list `reserved`
  std::vector<LimitUse> limit_uses;      // what its plan is charged with at present
  std::vector<PartNeeds> needs;          // empty unless it is pending
  std::size_t bytes = 0;                 // what it counts for against bounds on bytes
  // The job table's counts that include it at present.
  std::int64_t* counted_by_state = nullptr;
  std::int64_t* counted_as_waiting = nullptr;
  std::int64_t* counted_in_array = nullptr;
  std::optional<Instant> retained_since;  // its retention counts from then

  // Working out a signature is costly and a booked job needs none, so that is done on first use.
  mutable std::optional<JobSignature> cached_signature;
  [[nodiscard]] const JobSignature& signature() const {
    return cached_signature ? *cached_signature : cached_signature.emplace(signature_of(*this));
  }

  // Set while the job is being planned. Callbacks hold it weakly, so that resetting it cancels them.
  std::shared_ptr<PlanningAttempt> planning;
  int refused_holds = 0;       // since its last commit
  int exhausted_attempts = 0;  // in a row, in which a search ran out of its budget
  Time awaited_start{};        // the start that it last wanted and could not reserve

  // When it was last tried for each purpose, or 0 to have it tried again.
  Generation tried_to_start_at = 0;
  Generation tried_to_reserve_at = 0;
  Generation tried_to_preempt_at = 0;

  bool awaits_not_before = false;
  bool priority_raised = false;                 // so its reservation may move up once, though it is not first
  std::optional<Instant> eligible_since;        // the delay before it may preempt counts from then
  std::optional<Dependency> failed_dependency;  // which can never be met
  std::uint64_t dependencies_counted_at = 0;    // tells its present dependencies from those that it once had
  bool is_throttled = false;                    // it waits for a place under its array's throttle
  std::unique_ptr<Explanation> explanation;
  std::string why_preemption_failed;

  [[nodiscard]] Attempt plan_number() const { return is_booked() ? plan()->attempt : Attempt{}; }
  [[nodiscard]] bool is_booked_for_its_not_before() const {
    return is_booked() && plan()->start == spec->not_before;
  }
  // Sending such a job's commits takes long enough that two of them should not share a step.
  [[nodiscard]] bool is_large() const { return bytes >= std::size_t{256} << 10; }
};

// The jobs in a stretch of an index of JobEntry pointers, for a reader that may not change them.
template <class Iterator>
auto read_only_jobs(Iterator first, Iterator last) {
  return std::ranges::subrange(first, last) |
         std::views::transform([](const auto& entry) -> const JobEntry& { return *entry.second; });
}

}  // namespace tutti::broker
