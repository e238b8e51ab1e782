// A job together with what the scheduler remembers of it. None of that is stored: after a restart the
// scheduler looks at every job afresh.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "broker/jobs/job.hpp"
#include "broker/placement/limit_calendar.hpp"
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
  preempting,    // it is in the phase of that name
  blocked,       // it has no window now, but may have one once resources are freed
  inadmissible,  // it has no window, and will have none until a cluster or the policy changes
};

struct PlanningAttempt;

struct JobEntry : Job {
  QueueRank rank;
  QueueList list = QueueList::none;
  std::vector<LimitUse> limit_uses;  // what its plan is charged with at present
  std::vector<PartNeeds> needs;      // empty unless it is pending

  // Working out a signature is costly and a booked job needs none, so that is done on first use.
  mutable std::optional<JobSignature> cached_signature;
  [[nodiscard]] const JobSignature& signature() const {
    return cached_signature ? *cached_signature : cached_signature.emplace(signature_of(*this));
  }

  // Set while the job is being planned. Callbacks hold it weakly, so that resetting it cancels them.
  std::shared_ptr<PlanningAttempt> planning;
  int refused_holds = 0;  // since its last commit

  // When it was last tried for each purpose, or 0 to have it tried again.
  Generation tried_to_start_at = 0;
  Generation tried_to_reserve_at = 0;
  Generation tried_to_preempt_at = 0;

  bool awaits_not_before = false;
  bool priority_raised = false;           // so its reservation may move up once, though it is not first
  std::optional<Instant> eligible_since;  // the delay before it may preempt counts from then
  std::string why_preemption_failed;
};

// The jobs in a stretch of an index of JobEntry pointers, for a reader that may not change them.
template <class Iterator>
auto read_only_jobs(Iterator first, Iterator last) {
  return std::ranges::subrange(first, last) |
         std::views::transform([](const auto& entry) -> const JobEntry& { return *entry.second; });
}

}  // namespace tutti::broker
