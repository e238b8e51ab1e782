// Every job and array that the broker knows. A finished job is kept until its retention is over.
#pragma once

#include <map>
#include <ranges>
#include <set>
#include <span>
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

  struct Forgotten {
    std::vector<JobId> jobs;
    std::vector<JobId> descriptions;  // of those jobs, and of others that are still kept
    std::vector<JobId> arrays;
  };

  // An array must be added before its members.
  void add(std::shared_ptr<JobArray> array);
  JobEntry& add(Job job);
  // Call after a job has changed, to keep the indexes below true.
  void update(JobEntry& job);
  // Forgets a job that was never accepted, and its array.
  void erase_rejected(JobEntry& job);

  // job_retention.cpp: erases the finished jobs whose retention is over.
  Forgotten prune(const Bounds& bounds, Instant now);

  // Each returns null if there is no such job, or it has yet to be split off from its array. A booking is
  // found only while it belongs to its job's plan.
  [[nodiscard]] JobEntry* find(JobId id);
  [[nodiscard]] const JobEntry* find(JobId id) const;
  [[nodiscard]] JobEntry* find(BookingKey booking);
  [[nodiscard]] const JobEntry* find(BookingKey booking) const;
  [[nodiscard]] const JobEntry* find(const std::string& user, const std::string& key) const;

  // The accepted array that has or had a member with this id, or null.
  [[nodiscard]] std::shared_ptr<JobArray> array_of(JobId member) const;
  [[nodiscard]] bool is_unsplit(JobId member) const;
  // The array's members that have been split off, and are still kept.
  [[nodiscard]] auto kept_members(const JobArray& array) const {
    return std::ranges::subrange(jobs_.lower_bound(array.id), jobs_.upper_bound(array.last()));
  }
  // The job itself, unless it did not complete and has been resubmitted.
  [[nodiscard]] JobId latest_rerun_of(JobId id) const;
  // Nothing unless the broker has accepted the job, and still keeps it. It need not have been split off.
  [[nodiscard]] std::optional<JobState> state_of(JobId id) const;
  // The lowest id from this one on that may be a job's, split off or not. Nothing if there is none.
  [[nodiscard]] std::optional<JobId> first_from(JobId id, bool with_finished) const;
  // Likewise, the highest up to this one.
  [[nodiscard]] std::optional<JobId> last_until(JobId id, bool with_finished) const;

  [[nodiscard]] const std::map<JobId, JobEntry>& all() const { return jobs_; }
  [[nodiscard]] const JobArrays& arrays() const { return arrays_; }
  // Those that have members yet to be split off, by the id of their last member.
  [[nodiscard]] const JobArrays& arrays_to_split() const { return to_split_; }
  [[nodiscard]] const std::map<JobId, JobEntry*>& unfinished() { return unfinished_; }
  [[nodiscard]] auto unfinished_after(JobId id) const {
    return read_only_jobs(unfinished_.upper_bound(id), unfinished_.end());
  }

  // Those for which Job::is_active() was true at their last update.
  [[nodiscard]] const std::map<JobId, JobEntry*>& active() { return active_; }
  [[nodiscard]] auto active() const { return read_only_jobs(active_.begin(), active_.end()); }

  // These count members whether they have been split off or not.
  [[nodiscard]] std::int64_t count_unfinished() const { return unfinished_count_; }
  [[nodiscard]] const UserCounts& counts_of(const std::string& user) const;
  // These count accepted jobs only. A count may be 0.
  [[nodiscard]] std::map<JobState, std::int64_t> counts_by_state() const;
  [[nodiscard]] std::map<QueueAndMember, std::int64_t> waiting_counts() const;

  // Those of the bookings that have a part on this cluster.
  [[nodiscard]] std::vector<BookingKey> bookings_on(const std::string& cluster,
                                                    std::span<const BookingKey> bookings) const;
  // What the parts that are running have used so far.
  [[nodiscard]] std::vector<UsageSpan> running_usage(Instant now) const;

  JobId next_id{1};

 private:
  struct ArrayCounts {
    std::size_t bytes = 0;
    std::int64_t members = 0;       // that are in the table
    std::vector<JobId> outlasting;  // those that have ended, and whose retention begins when the array ends
    bool is_counted_as_finished = false;
  };

  void count_unfinished(const std::string& user, std::int64_t jobs, std::int64_t bytes);
  void erase(JobEntry& job);

  // job_retention.cpp
  void retain(JobEntry& job);
  void retain_from(JobEntry& job, Instant since);
  void retain_members(const JobArray& ended);
  [[nodiscard]] std::set<JobId> awaited_by_unsplit() const;
  void forget(JobEntry& job, Forgotten& forgotten);
  void forget_description(JobEntry& job, Forgotten& forgotten);

  std::map<JobId, JobEntry> jobs_;
  std::map<JobId, JobEntry*> unfinished_;
  std::map<JobId, JobEntry*> active_;
  JobArrays arrays_;
  JobArrays to_split_;
  std::map<JobId, ArrayCounts> array_counts_;
  std::int64_t unfinished_count_ = 0;

  std::set<std::pair<Instant, JobId>> finished_;
  std::size_t finished_bytes_ = 0;
  std::set<std::pair<Instant, JobId>>
      described_;  // the finished jobs that have a description of their own on disk
  std::size_t described_bytes_ = 0;

  std::map<std::pair<std::string, std::string>, JobId> keys_;  // by user and key
  std::map<std::string, UserCounts> counts_;
  std::map<JobState, std::int64_t> by_state_;
  std::map<QueueAndMember, std::int64_t> waiting_;
};

}  // namespace tutti::broker
