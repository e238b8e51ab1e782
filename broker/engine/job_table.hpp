// Every job that the broker knows, finished ones included for as long as they are retained.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/clusters/settings.hpp"
#include "broker/engine/tracked.hpp"

namespace tutti::broker {

class JobTable {
 public:
  struct Tally {
    std::int64_t unfinished = 0;
    std::set<JobId> fixed_starts;
  };

  Tracked& add(Job job);

  // Keeps the indexes true after the job has changed.
  void update(Tracked& job);
  void erase(JobId id);

  [[nodiscard]] Tracked* find(JobId id);
  [[nodiscard]] const Tracked* find(JobId id) const;
  [[nodiscard]] const Tracked* find(const std::string& user, const std::string& key) const;

  // The job, if this is still its plan.
  [[nodiscard]] Tracked* find(BookingKey booking);

  [[nodiscard]] const std::map<JobId, Tracked>& all() const { return jobs_; }
  [[nodiscard]] const std::map<JobId, Tracked*>& unfinished() const { return unfinished_; }

  [[nodiscard]] const std::map<JobId, Tracked*>& active() const { return active_; }
  [[nodiscard]] const Tally& tally(const std::string& user) { return tallies_[user]; }

  // Forgets finished jobs past their retention, and returns their ids.
  std::vector<JobId> prune(const Bounds& bounds, Instant now);

  JobId next_id{1};

 private:
  std::map<JobId, Tracked> jobs_;
  std::map<JobId, Tracked*> unfinished_;
  std::map<JobId, Tracked*> active_;
  std::set<std::pair<Instant, JobId>> finished_;
  std::map<std::pair<std::string, std::string>, JobId> keys_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace tutti::broker
