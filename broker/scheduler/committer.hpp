// Commits a draft on all of its clusters or on none: holds its resources everywhere, and decides only when
// every cluster has agreed. No other job is displaced or preempted before that,
// so a refusal leaves nothing to undo.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "broker/scheduler/planning_attempt.hpp"
#include "broker/scheduler/predictor.hpp"
#include "broker/scheduler/preemptor.hpp"

namespace tutti::broker {

// The reason of a job that loses its reservation because the queue policy allows no more of them.
Reason reason_beyond_depth();

class Committer {
 public:
  Committer(const Settings& settings, Federation& federation, JobTable& jobs, Lifecycle& lifecycle,
            const QuotaTracker& quotas, PendingQueue& queue, PlanningAttempts& attempts, Preemptor& preemptor,
            Predictor& predictor, HoldOrder& order)
      : settings_(settings),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        quotas_(quotas),
        queue_(queue),
        attempts_(attempts),
        preemptor_(preemptor),
        predictor_(predictor),
        order_(order) {}

  // Asks the draft's clusters to hold it, and then either commits it or has the job planned again.
  void hold(JobEntry& job, Plan draft);

  // The decision: the draft of the job's attempt becomes its plan, and other jobs make way for it, all in one
  // step of the engine. Call it directly only for placeholders, which cannot be held.
  void commit(JobEntry& job);

  // A job that joins a pool's reservations ahead of others may push the last of them beyond the reservation
  // depth.
  void trim_reservations(Pool pool);

 private:
  struct SentHold {
    const Cluster* cluster = nullptr;
    std::uint64_t session = 0;
    std::vector<std::string> expected_ranks;  // empty if nothing goes by them
  };

  bool charge_limits(JobEntry& job, const Plan& draft);
  void take_answers(JobEntry& job, const std::vector<SentHold>& sent, Federation::Answers answers);
  void check_predictions(PlanningAttempt& attempt, const std::vector<SentHold>& sent,
                         Federation::Answers& answers);

  const Settings& settings_;
  Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  const QuotaTracker& quotas_;
  PendingQueue& queue_;
  PlanningAttempts& attempts_;
  Preemptor& preemptor_;
  Predictor& predictor_;
  HoldOrder& order_;
};

}  // namespace tutti::broker
