// A site's own scheduler, as the textbooks have it: first come first served on whole nodes, with EASY
// backfilling. The first job that cannot start gets a planned start, and a later job may start only if it
// does not delay that.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::replay {

class EasyScheduler {
 public:
  using Id = std::size_t;

  struct Job {
    Id id = 0;
    std::int64_t nodes = 0;
    Seconds limit{0};
  };

  struct Allocation {
    std::vector<std::int64_t> ranks;
    Interval interval;
  };

  explicit EasyScheduler(std::int64_t nodes) : busy_until_(nodes) {}

  void submit(Job job) { queue_.push_back(job); }

  // Keeps jobs off these nodes for that time. Returns false if a job or a reservation has some of them then.
  bool reserve(Id id, Allocation allocation);

  // Ends a job, whether it runs or not, or a reservation.
  void remove(Id id);

  // Starts what can start, and returns those jobs.
  std::vector<Id> schedule(Time now);

  [[nodiscard]] const std::map<Id, Allocation>& running() const { return running_; }
  [[nodiscard]] const std::list<Job>& queue() const { return queue_; }
  [[nodiscard]] const std::optional<Allocation>& plan() const { return plan_; }  // for the first of the queue

 private:
  [[nodiscard]] std::vector<std::int64_t> nodes_free_for(Interval interval) const;
  [[nodiscard]] Allocation plan_for(const Job& job, Time now) const;
  [[nodiscard]] std::multimap<Time, std::int64_t> idle_nodes(Time now) const;

  std::vector<Time> busy_until_;  // by rank; the epoch for a node that is idle
  std::list<Job> queue_;
  std::map<Id, Allocation> running_;
  std::map<Id, Allocation> reservations_;
  std::optional<Allocation> plan_;
};

}  // namespace tutti::replay
