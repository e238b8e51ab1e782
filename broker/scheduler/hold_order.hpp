// Keeps jobs that are planned on predictions to the decisions that they would get one at a time.
//
// A hold that rests on a prediction is *provisional* until its agents have confirmed it. A job that is
// planned behind it, on one of its clusters or under one of its limits, may send its own holds but does not
// commit yet. If the earlier hold fails, or gets other nodes than predicted, the later jobs are withdrawn and
// planned again.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "broker/scheduler/job_entry.hpp"
#include "broker/scheduler/quota_tracker.hpp"

namespace tutti::broker {

class HoldOrder {
 public:
  // One attempt of one job.
  struct AttemptRef {
    JobEntry* job = nullptr;
    std::weak_ptr<PlanningAttempt> attempt;
  };

  // What the order keeps in each attempt.
  struct Position {
    int holds_ahead = 0;  // provisional holds that it was planned around
    std::vector<AttemptRef> behind;
    std::function<void()> when_first;
  };

  HoldOrder(const Clock& clock, const Timing& timing, const QuotaTracker& quotas)
      : clock_(clock), timing_(timing), quotas_(quotas) {}

  // Puts an attempt that has just begun behind the provisional holds that bear on it.
  void join(JobEntry& job);
  void note_provisional_hold(JobEntry& job);

  // Calls `go_on` once no provisional hold is ahead of the job's attempt any more.
  void wait(JobEntry& job, std::function<void()> go_on);
  // The attempt's holds are as the jobs behind it expect.
  void confirm(PlanningAttempt& attempt);
  // Call when any attempt ends. Unless it was confirmed, the jobs behind it are to be withdrawn.
  void leave(PlanningAttempt& attempt);

  // The scheduler withdraws each job that this returns, before it plans any other.
  JobEntry* pop_withdrawn();
  // Lets one attempt that has waited go on, and returns false if there is none.
  bool resume_one();
  [[nodiscard]] Instant next_wake() const {
    return waiting_.empty() ? Instant{never} : waiting_.front().first;
  }

 private:
  [[nodiscard]] std::vector<const void*> shared_by(const JobEntry& job) const;

  const Clock& clock_;
  const Timing& timing_;
  const QuotaTracker& quotas_;

  std::map<const void*, std::weak_ptr<PlanningAttempt>>
      last_;  // on each cluster, bank's limit and the network
  std::deque<AttemptRef> withdrawn_;
  std::deque<AttemptRef> first_;                        // they wait, and have nothing ahead of them any more
  std::deque<std::pair<Instant, AttemptRef>> waiting_;  // with the time at which each goes on regardless
};

}  // namespace tutti::broker
