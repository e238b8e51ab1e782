// Preemption: who may be evicted for whom, and finding the fewest who must be.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/engine/waiting_line.hpp"

namespace tutti::broker {

// No victim is marked or touched while a plan is being made. The preemptor holds its place first; then
// still_stand() and evict() run in the one step that stores the decision, so there is no state to undo.
class Evictions {
 public:
  Evictions(World& world, WaitingLine& line) : world_(world), line_(line) {}

  void update(const Tracked& job);
  void forget_bank_use() { bank_use_.reset(); }

  // When the job will have waited long enough to preempt, or never.
  [[nodiscard]] Instant due(const Tracked& job) const;

  // Whether a search for victims is due and has any chance. It asks no cluster.
  [[nodiscard]] bool may_help(const Tracked& job);
  [[nodiscard]] bool might_meet_deadline(const Tracked& job);
  [[nodiscard]] std::string why_not(const Tracked& job);

  // Gives a plan, with the trial's victims filled in, or leaves the job a note of why there is none.
  void plan(Tracked& job, std::function<void(std::optional<Plan>)> done);

  [[nodiscard]] bool still_stand(const Tracked& job);
  void evict(const Tracked& job, std::span<const BookingKey> victims);
  void evict(Tracked& victim, std::string why);

  // Of running jobs, the one that it costs least to stop comes first.
  [[nodiscard]] std::pair<int, std::int64_t> cost_of(const Tracked& victim) const;

 private:
  class Search;

  [[nodiscard]] Size use_of(const std::string& bank);

  // What a bank can lose and still have its guarantee.
  [[nodiscard]] Size surplus_of(const std::string& bank);
  [[nodiscard]] bool stays_within_guarantee(const Tracked& job, const Size& size);
  [[nodiscard]] bool has_victims(const Tracked& job);
  [[nodiscard]] Seconds notice() const;

  World& world_;
  WaitingLine& line_;
  std::map<JobId, int> priorities_;
  std::map<JobId, Size> counted_;  // towards their banks' guarantees
  std::set<std::pair<int, JobId>> preemptible_;
  std::optional<std::map<std::string, Size>> bank_use_;
};

// What the parts of a job that have yet to end count for.
Size charge_in_use(const Job& job);

bool covers(const Size& purse, const Size& price);

}  // namespace tutti::broker
