// The queue of pending jobs. Each job is on a list that says what it waits for, in order of rank. Apart from
// that, a job is *due* when something has happened that might let it be planned;
// a cycle looks only at due jobs.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "broker/scheduler/backlog_index.hpp"
#include "broker/scheduler/job_entry.hpp"
#include "broker/scheduler/quota_tracker.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

// The list for a job that has a plan and is in this phase.
QueueList list_for(const Job& job, Phase phase);

// How many reservations the queue policy allows in each pool.
std::int64_t reservation_depth(const Policy& policy);

class PendingQueue {
 public:
  using JobsByRank = std::map<QueueRank, JobEntry*>;

  PendingQueue(const Clock& clock, const Federation& federation, const QuotaTracker& quotas)
      : clock_(clock), federation_(federation), quotas_(quotas) {}

  // The lists.

  [[nodiscard]] const JobsByRank& on(QueueList list, Pool pool) { return jobs_on(list, pool); }
  [[nodiscard]] auto read(QueueList list, Pool pool) const {
    const JobsByRank& jobs = jobs_on(list, pool);
    return read_only_jobs(jobs.begin(), jobs.end());
  }
  [[nodiscard]] std::int64_t count(QueueList list, Pool pool) const {
    return std::ssize(jobs_on(list, pool));
  }
  // Call again for a reserved job whenever its plan may have changed.
  void move_to(JobEntry& job, QueueList list);
  void set_needs(JobEntry& job, std::vector<PartNeeds> needs);
  [[nodiscard]] const BacklogIndex& backlog_by_needs() const { return backlog_by_needs_; }
  void set_rank(JobEntry& job, QueueRank rank);
  void set_pool(JobEntry& job, Pool pool);

  // Whether the job's reservation is the first of its pool on one of its clusters. Such a job is a *head*.
  [[nodiscard]] bool is_head(const JobEntry& job) const;
  // Whether the job is behind another on the backlog, and has no fixed start. Under fcfs it may not start.
  [[nodiscard]] bool waits_its_turn(const JobEntry& job) const {
    return job.list == QueueList::backlog && !job.spec->start &&
           &read(QueueList::backlog, job.pool).front() != &job;
  }
  // Marks the heads as due for which something has been freed since they were last tried.
  void mark_heads_due();

  [[nodiscard]] bool outranks_a_reservation(const QueueRank& rank) const;
  [[nodiscard]] bool may_displace_a_reservation(const JobEntry& job) const;
  // The reservations that the job may displace, the one that is last in the queue first.
  [[nodiscard]] std::vector<BookingKey> displaceable_by(const JobEntry& job) const;
  [[nodiscard]] bool is_too_late_to_displace(const JobEntry& job) const;

  // Jobs that are due.

  [[nodiscard]] const JobsByRank& due() { return due_; }
  void mark_due(JobEntry& job) { due_.emplace(job.rank, &job); }
  void clear_due(const JobEntry& job) { due_.erase(job.rank); }

  // Forgets that the job has been tried, and marks it due.
  void retry(JobEntry& job);
  // Retries the inadmissible jobs that may use this cluster or, for null, all of them.
  void retry_inadmissible(const Cluster* changed);
  // Sets the job's one timer; `never` cancels it. The scheduler retries the jobs that pop_retry() returns.
  void retry_at(JobId job, Instant when) { retries_.set(job, when); }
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
  using ReservationsKey = std::pair<Pool, std::size_t>;  // with a cluster's index

  [[nodiscard]] const JobsByRank& jobs_on(QueueList list, Pool pool) const {
    return lists_[static_cast<std::size_t>(pool)][static_cast<std::size_t>(list)];
  }
  JobsByRank& list_of(const JobEntry& job) {
    return lists_[static_cast<std::size_t>(job.pool)][static_cast<std::size_t>(job.list)];
  }
  void index_reservation(JobEntry& job);

  const Clock& clock_;
  const Federation& federation_;
  const QuotaTracker& quotas_;

  using Lists = std::array<JobsByRank, static_cast<std::size_t>(QueueList::inadmissible) + 1>;
  std::array<Lists, pools.size()> lists_;
  std::map<ReservationsKey, JobsByRank> reservations_;  // none is empty
  BacklogIndex backlog_by_needs_;
  JobsByRank due_;
  Timers<JobId> retries_;

  Generation generation_ = 1;
  Generation freed_everywhere_at_ = 1;
  Generation quota_freed_at_ = 1;
  std::vector<Generation> freed_at_;  // by Cluster::index
};

}  // namespace tutti::broker
