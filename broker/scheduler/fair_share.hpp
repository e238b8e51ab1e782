// Orders the queue: by priority, then by how much of its shares each job's bank has
// recently used, then by id.
#pragma once

#include <map>
#include <string>

#include "broker/placement/usage.hpp"
#include "broker/scheduler/job_table.hpp"
#include "broker/scheduler/pending_queue.hpp"

namespace tutti::broker {

class FairShare {
 public:
  FairShare(const Clock& clock, const Policy& policy, JobTable& jobs, const UsageHistory& usage,
            PendingQueue& queue)
      : clock_(clock), policy_(policy), jobs_(jobs), usage_(usage), queue_(queue) {}

  [[nodiscard]] QueueRank rank_of(const Job& job) const;

  // Compares the banks' usage again, and reorders the queue if their order has changed.
  void update();
  void update_if_due();
  // Call when usage may have changed. Reordering a long queue is costly, so the longer it is,
  // the later that is due.
  void update_soon();
  [[nodiscard]] Instant next_update() const { return due_; }

 private:
  const Clock& clock_;
  const Policy& policy_;
  JobTable& jobs_;
  const UsageHistory& usage_;
  PendingQueue& queue_;

  std::map<std::string, int> banks_ahead_;  // for each bank, how many have used less of their shares
  Instant due_{};
  Instant updated_at_{};
};

}  // namespace tutti::broker
