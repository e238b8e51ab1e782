// Every job that the broker knows. A finished job is kept until its retention is over.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/clusters/settings.hpp"
#include "broker/placement/usage.hpp"
#include "broker/scheduler/job_entry.hpp"

namespace tutti::broker {

class JobTable {
 public:
  // What one user has, of the things of which a user may have only so many.
  struct UserCounts {
    std::int64_t unfinished = 0;
    std::size_t bytes = 0;  // of those jobs' descriptions
    std::set<JobId> fixed_starts;
  };

  struct QueueAndMember {
    std::string queue;
    std::string bank;
    std::string user;

    auto operator<=>(const QueueAndMember&) const = default;
  };

  JobEntry& add(Job job);
  // Call after a job has changed, to keep the indexes below true.
  void update(JobEntry& job);
  void erase(JobId id);
  // Erases the finished jobs whose retention is over, and returns their ids.
  std::vector<JobId> prune(const Bounds& bounds, Instant now);

  // Each returns null if there is no such job. A booking is found only while it belongs to its job's plan.
  [[nodiscard]] JobEntry* find(JobId id);
  [[nodiscard]] const JobEntry* find(JobId id) const;
  [[nodiscard]] JobEntry* find(BookingKey booking);
  [[nodiscard]] const JobEntry* find(BookingKey booking) const;
  [[nodiscard]] const JobEntry* find(const std::string& user, const std::string& key) const;

  [[nodiscard]] const std::map<JobId, JobEntry>& all() const { return jobs_; }
  [[nodiscard]] const std::map<JobId, JobEntry*>& unfinished() { return unfinished_; }
  [[nodiscard]] auto unfinished_after(JobId id) const {
    return read_only_jobs(unfinished_.upper_bound(id), unfinished_.end());
  }
  // Those for which Job::is_active() was true at their last update.
  [[nodiscard]] const std::map<JobId, JobEntry*>& active() { return active_; }
  [[nodiscard]] auto active() const { return read_only_jobs(active_.begin(), active_.end()); }
  [[nodiscard]] const UserCounts& counts_of(const std::string& user) const;

  // These count accepted jobs only. A count may be 0.
  [[nodiscard]] const std::map<JobState, std::int64_t>& counts_by_state() const { return by_state_; }
  [[nodiscard]] const std::map<QueueAndMember, std::int64_t>& waiting_counts() const { return waiting_; }

  // Those of the bookings that have a part on this cluster.
  [[nodiscard]] std::vector<BookingKey> bookings_on(const std::string& cluster,
                                                    std::span<const BookingKey> bookings) const;
  // What the parts that are running have used so far.
  [[nodiscard]] std::vector<UsageSpan> running_usage(Instant now) const;

  JobId next_id{1};

 private:
  std::map<JobId, JobEntry> jobs_;
  std::map<JobId, JobEntry*> unfinished_;
  std::map<JobId, JobEntry*> active_;
  std::set<std::pair<Instant, JobId>> finished_;
  std::size_t finished_bytes_ = 0;
  std::map<std::pair<std::string, std::string>, JobId> keys_;  // by user and key
  std::map<std::string, UserCounts> counts_;
  std::map<JobState, std::int64_t> by_state_;
  std::map<QueueAndMember, std::int64_t> waiting_;
};

}  // namespace tutti::broker
