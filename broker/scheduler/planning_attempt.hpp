// One try at planning one job, from its first probe to the commit or to giving up, and the ways in which it
// ends. Tries for different jobs run side by side, since each waits for answers from clusters.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/hold_order.hpp"
#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/preemptor.hpp"

namespace tutti::broker {

// A blocked job is tried again after this long, even if nothing is known to have been freed.
inline constexpr Seconds longest_wait_while_blocked{60};

// A job is failed once this many of its attempts in a row have run out of their budget.
inline constexpr int most_exhausted_attempts = 3;

// What an attempt is for.
struct PlanningGoal {
  enum class Kind {
    start_now,          // backfill: look only for an immediate start
    earliest,           // look for the earliest start, however late
    preempt,            // look for running jobs to stop
    time_placeholders,  // see which of its placeholders to send or to withdraw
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
  // Jobs behind it wait for its search only until this time. After that, only its user's own jobs do.
  Instant keeps_turn_until{};
  std::set<JobId> followers;  // those jobs, which are tried again when it ends

  Pool pool = Pool::current;
  int reservations_added = 0;  // 1 if it would make a reservation, and -1 if it would give one up

  std::vector<BookingKey> displaceable;  // reservations that it may displace, the last in the queue first
  std::vector<BookingKey> displaced;     // those of them that it will displace
  std::vector<BookingKey> victims;       // running jobs that it will preempt

  std::optional<Plan> draft;         // once this is set, its resources are being held
  std::vector<LimitUse> limit_uses;  // what the draft is charged with meanwhile
  Explanation explanation;           // of what keeps the job from starting sooner

  bool may_predict = true;    // its clusters' answers; false once a prediction has led to no hold
  bool is_predicted = false;  // its draft rests on a prediction
  HoldOrder::Position position;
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
  PlanningAttempts(const Clock& clock, const Timing& timing, Federation& federation, Lifecycle& lifecycle,
                   Journal& journal, PendingQueue& queue, const Preemptor& preemptor, HoldOrder& order)
      : clock_(clock),
        timing_(timing),
        federation_(federation),
        lifecycle_(lifecycle),
        journal_(journal),
        queue_(queue),
        preemptor_(preemptor),
        order_(order) {}

  [[nodiscard]] const std::map<JobId, JobEntry*>& jobs() { return jobs_; }
  [[nodiscard]] bool any_under_way() const { return !jobs_.empty(); }

  // Whether the jobs that are ahead of this one in its pool leave it one of `depth` reservations. That counts
  // the reservations that attempts are about to make or to give up.
  [[nodiscard]] bool is_within_depth(const JobEntry& job, std::int64_t depth) const;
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
  void retry(JobEntry& job,
             Reason reason = {ReasonCode::queued, "its place was taken before it could be held"});
  // Cancels the attempt, which ran out of its budget before it had a place. That must not go on for ever,
  // since other jobs wait meanwhile.
  void count_exhaustion(JobEntry& job, Reason reason);

 private:
  [[nodiscard]] bool is_likely_costly(const JobEntry& job) const;

  const Clock& clock_;
  const Timing& timing_;
  Federation& federation_;
  Lifecycle& lifecycle_;
  Journal& journal_;
  PendingQueue& queue_;
  const Preemptor& preemptor_;
  HoldOrder& order_;

  std::map<JobId, JobEntry*> jobs_;
  std::array<std::int64_t, pools.size()> reservations_added_{};
  std::map<std::string, Instant> last_exhaustion_;  // by user
};

}  // namespace tutti::broker
