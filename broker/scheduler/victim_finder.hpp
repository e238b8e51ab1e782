// Finds a place for a job by preemption: chooses its clusters, and then asks them one by one which of their
// running jobs would have to stop. It changes no other job;
// the victims are stopped only when the plan is committed.
#pragma once

#include <functional>
#include <optional>

#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/preemptor.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

class VictimFinder {
 public:
  VictimFinder(const Clock& clock, const Timing& timing, Federation& federation, const JobTable& jobs,
               const QuotaTracker& quotas, WindowFinder& finder, const PendingQueue& queue,
               const Preemptor& preemptor)
      : clock_(clock),
        timing_(timing),
        federation_(federation),
        jobs_(jobs),
        quotas_(quotas),
        finder_(finder),
        queue_(queue),
        preemptor_(preemptor) {}

  // For a job whose attempt has the goal `preempt`. Either `done` gets a draft, and the attempt has its
  // victims, or it gets nothing, and the job has a note of why.
  // `done` is not called if the attempt is cancelled.
  void find(JobEntry& job, std::function<void(std::optional<Plan>)> done) const;

 private:
  class Search;

  const Clock& clock_;
  const Timing& timing_;
  Federation& federation_;
  const JobTable& jobs_;
  const QuotaTracker& quotas_;
  WindowFinder& finder_;
  const PendingQueue& queue_;
  const Preemptor& preemptor_;
};

}  // namespace tutti::broker
