// Once resources have been freed, looks through the pending jobs, in memory, and marks those due that might
// use them.
//
// On an overloaded cluster, thousands of jobs of the backlog may each fit into what was freed, and the first
// few take it all. So the backlog is gone through in the queue's order, only as far as the cycle has come.
#pragma once

#include <cstddef>
#include <optional>

#include "broker/placement/work_budget.hpp"
#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/preemptor.hpp"
#include "broker/scheduler/prefilter.hpp"

namespace tutti::broker {

class QueuePass {
 public:
  QueuePass(const Policy& policy, const Federation& federation, PendingQueue& queue,
            const Prefilter& prefilter, const Preemptor& preemptor)
      : policy_(policy),
        federation_(federation),
        queue_(queue),
        prefilter_(prefilter),
        preemptor_(preemptor) {}

  // Goes through every list but the backlog, if anything has been freed since the last time. Over a long
  // queue that takes several steps of the engine. Returns whether it is done.
  bool catch_up(WorkBudget& budget);

  [[nodiscard]] bool has_backlog_left() const { return backlog_.has_value(); }
  // Whether a job of the backlog that is ahead of this rank may yet be marked due.
  [[nodiscard]] bool has_backlog_left_before(const QueueRank& rank) const {
    return backlog_ && (!backlog_->next || *backlog_->next < rank);
  }
  // Marks the next few jobs of the backlog.
  void go_on_in_backlog(WorkBudget& budget);

 private:
  struct ListsPass {
    Generation since = 0;
    std::size_t list = 0;  // counts the lists that are done
    std::optional<QueueRank> next;
  };
  struct BacklogPass {
    Generation since = 0;
    std::size_t jobs_at_a_time = 8;
    std::optional<QueueRank> next;
  };

  void mark_due_if_it_may_start(JobEntry& job, Generation since);

  const Policy& policy_;
  const Federation& federation_;
  PendingQueue& queue_;
  const Prefilter& prefilter_;
  const Preemptor& preemptor_;

  Generation last_pass_at_ = 0;
  std::optional<ListsPass> lists_;
  std::optional<BacklogPass> backlog_;
};

}  // namespace tutti::broker
