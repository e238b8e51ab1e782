// The queue of pending jobs. Each job is on a list that says what it waits for, in order of rank. Apart from
// that, a job is *due* when something has happened that might let it be planned;
// a cycle looks only at due jobs.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "broker/scheduler/job_entry.hpp"
#include "broker/scheduler/quota_tracker.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

// The list for a job that is in this phase, if the phase is one in which it has a plan.
QueueList list_for(Phase phase);

// How many reservations the queue policy allows.
std::int64_t reservation_depth(const Policy& policy);

class PendingQueue {
 public:
  using JobsByRank = std::map<QueueRank, JobEntry*>;

  PendingQueue(const Clock& clock, const Federation& federation, const QuotaTracker& quotas)
      : clock_(clock), federation_(federation), quotas_(quotas) {}

  // The lists.

  [[nodiscard]] const JobsByRank& on(QueueList list) { return jobs_on(list); }
  [[nodiscard]] auto reserved() const {
    const JobsByRank& jobs = jobs_on(QueueList::reserved);
    return read_only_jobs(jobs.begin(), jobs.end());
  }
  // The first job that is in the backlog or has a reservation, or null.
  [[nodiscard]] JobEntry* head();
  void move_to(JobEntry& job, QueueList list);
  void set_rank(JobEntry& job, QueueRank rank);

  [[nodiscard]] bool may_displace_a_reservation(const JobEntry& job) const;
  // The reservations that the job may displace, the one that is last in the queue first.
  [[nodiscard]] std::vector<BookingKey> displaceable_by(const JobEntry& job) const;

  // Jobs that are due.

  [[nodiscard]] const JobsByRank& due() { return due_; }
  void mark_due(JobEntry& job) { due_.emplace(job.rank, &job); }
  void clear_due(const JobEntry& job) { due_.erase(job.rank); }

  // Forgets that the job has been tried, and marks it due.
  void retry(JobEntry& job);
  // Retries the inadmissible jobs that may use this cluster or, for null, all of them.
  void retry_inadmissible(const Cluster* changed);
  // Sets the job's one timer; `never` cancels it. The scheduler retries the jobs that pop_retry() returns.
  void retry_at(const JobEntry& job, Instant when) { retries_.set(job.id, when); }
  std::optional<JobId> pop_retry() { return retries_.pop_due(clock_.now()); }
  [[nodiscard]] Instant next_retry() const { return retries_.next(); }

  // Resources that have been freed. Each of these begins a new generation.

  void resources_freed(const Cluster& cluster);
  // For a change that may help any job, such as a new policy or a new order of the queue.
  void resources_freed_everywhere() { freed_everywhere_at_ = ++generation_; }
  // Room under a bank's limit, or on a link.
  void quota_freed() { quota_freed_at_ = ++generation_; }

  [[nodiscard]] Generation generation() const { return generation_; }
  // Whether anything that the job could use has been freed after that generation.
  [[nodiscard]] bool freed_since(const JobEntry& job, Generation generation) const;

 private:
  [[nodiscard]] const JobsByRank& jobs_on(QueueList list) const {
    return lists_[static_cast<std::size_t>(list)];
  }
  [[nodiscard]] bool is_too_late_to_displace(const JobEntry& job) const;

  const Clock& clock_;
  const Federation& federation_;
  const QuotaTracker& quotas_;

  std::array<JobsByRank, static_cast<std::size_t>(QueueList::inadmissible) + 1> lists_;
  JobsByRank due_;
  Timers<JobId> retries_;

  Generation generation_ = 1;
  Generation freed_everywhere_at_ = 1;
  Generation quota_freed_at_ = 1;
  std::vector<Generation> freed_at_;  // by Cluster::index
};

}  // namespace tutti::broker
