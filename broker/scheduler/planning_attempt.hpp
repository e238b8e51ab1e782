// One try at planning one job, from its first probe to the commit or to giving up, and the ways in which it
// ends. Tries for different jobs run side by side, since each waits for answers from clusters.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/pending_queue.hpp"

namespace tutti::broker {

// A blocked job is tried again after this long, even if nothing is known to have been freed.
inline constexpr Seconds longest_wait_while_blocked{60};

// What an attempt is for.
struct PlanningGoal {
  enum class Kind {
    start_now,          // backfill: look only for an immediate start
    earliest,           // look for the earliest start, however late
    preempt,            // look for running jobs to stop
    join_placeholders,  // its placeholders are running, so book the rest of the job
  };

  Kind kind = Kind::start_now;
  bool may_start = true;
  bool may_reserve = false;
};

struct PlanningAttempt {
  PlanningGoal goal;
  std::vector<const Cluster*> clusters;  // those that are asked
  bool had_plan = false;
  bool seeks_earlier_start = false;  // the job's plan was sound, so a later start is of no use
  int reservations_added = 0;        // 1 if it would make a reservation, and -1 if it would give one up

  std::vector<BookingKey> displaceable;  // reservations that it may displace, the last in the queue first
  std::vector<BookingKey> displaced;     // those of them that it will displace
  std::vector<BookingKey> victims;       // running jobs that it will preempt

  std::optional<Plan> draft;         // once this is set, its resources are being held
  std::vector<LimitUse> limit_uses;  // what the draft is charged with meanwhile
  Reason reason;                     // what the job will show if the draft is committed
};

// Wraps a callback so that it does nothing once the job's present attempt is over, or the job has begun.
template <class Callback>
auto while_planning(JobEntry& job, Callback callback) {
  return [&job, attempt = std::weak_ptr{job.planning}, callback = std::move(callback)](auto&&... arguments) {
    if (!attempt.expired() && job.is_pending()) callback(std::forward<decltype(arguments)>(arguments)...);
  };
}

// The attempts that are under way.
class PlanningAttempts {
 public:
  PlanningAttempts(const Clock& clock, Federation& federation, Lifecycle& lifecycle, Journal& journal,
                   PendingQueue& queue)
      : clock_(clock), federation_(federation), lifecycle_(lifecycle), journal_(journal), queue_(queue) {}

  [[nodiscard]] const std::map<JobId, JobEntry*>& jobs() { return jobs_; }

  // How many reservations there are, counting those that attempts are about to make or to give up.
  [[nodiscard]] std::int64_t expected_reservations() const {
    return std::ssize(queue_.on(QueueList::reserved)) + reservations_added_;
  }
  void set_reservations_added(JobEntry& job, int count);

  void begin(JobEntry& job, PlanningGoal goal, std::vector<const Cluster*> clusters);

  // Ends the attempt, which either holds nothing or is about to be committed.
  void end(JobEntry& job);
  // Ends the job's attempt, if it has one, and releases whatever that holds.
  void cancel(JobEntry& job);
  // Ends the attempt, which found no place. The job loses any plan that it had, and waits on `list`. It is
  // tried again when resources are freed, or at `retry_at`.
  void leave_pending(JobEntry& job, Reason reason, QueueList list, Instant retry_at = never);
  // Cancels the attempt, whose place was taken before it could be held, and has the job planned again soon.
  void retry(JobEntry& job, Reason reason);

 private:
  const Clock& clock_;
  Federation& federation_;
  Lifecycle& lifecycle_;
  Journal& journal_;
  PendingQueue& queue_;

  std::map<JobId, JobEntry*> jobs_;
  std::int64_t reservations_added_ = 0;
};

// The reason of a job that is booked for later, given what kept it from starting sooner.
Reason reason_for_booking(const Plan& plan, std::vector<Blocker> blockers);

}  // namespace tutti::broker
