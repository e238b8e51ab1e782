// Works out in full why a job is pending, for `tutti show`. The scheduler keeps only a rough reason, since
// finding the job that is in the way costs each cluster a search.
#pragma once

#include <functional>
#include <vector>

#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/preemptor.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

class ReasonRefresher {
 public:
  ReasonRefresher(const Clock& clock, const Policy& policy, const Federation& federation, JobTable& jobs,
                  WindowFinder& finder, const PendingQueue& queue, const Preemptor& preemptor)
      : clock_(clock),
        policy_(policy),
        federation_(federation),
        jobs_(jobs),
        finder_(finder),
        queue_(queue),
        preemptor_(preemptor) {}

  // Brings the job's reason up to date, asking its clusters if need be, and then calls `done`.
  void refresh(const JobEntry& job, std::function<void()> done);

 private:
  void set_reason(JobEntry& job, std::vector<Blocker> blockers) const;

  const Clock& clock_;
  const Policy& policy_;
  const Federation& federation_;
  JobTable& jobs_;
  WindowFinder& finder_;
  const PendingQueue& queue_;
  const Preemptor& preemptor_;
};

}  // namespace tutti::broker
