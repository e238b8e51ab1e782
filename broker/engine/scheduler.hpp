// Decides which waiting job is looked at next, and for what.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "broker/engine/evictions.hpp"
#include "broker/engine/planner.hpp"
#include "broker/engine/waiting_line.hpp"

namespace tutti::broker {

class Scheduler {
 public:
  explicit Scheduler(World& world) : world_(world) {}

  // scheduler.cpp: one pass over the agenda. Returns true if another is worth making at once.
  bool cycle();
  [[nodiscard]] Instant wake() const { return std::min(line_.wake(), standings_due_); }

  // filing.cpp: puts a job that has changed where it now belongs. Returns when to do so again.
  Instant refile(Tracked& job);

  // After its times, its priority or the policy have changed.
  void reconsider(Tracked& job);
  void note_room(Cluster& cluster, peer::FreeResources room);
  void note_change(Cluster& cluster);

  // enforcement.cpp: charges every plan to new quotas, and undoes those that the policy no longer allows.
  void apply_policy();

  [[nodiscard]] WaitingLine& line() { return line_; }
  [[nodiscard]] Evictions& evictions() { return evictions_; }

 private:
  void rank_banks();
  void rank_banks_soon();
  void sweep();
  void summon_front();
  std::optional<Aim> aim_for(Tracked& job);
  std::optional<Aim> aim_for_a_place(Tracked& job);
  [[nodiscard]] bool is_entitled(const Tracked& job) const;
  [[nodiscard]] bool is_fcfs() const { return world_.policy().queue_policy == QueuePolicy::fcfs; }
  [[nodiscard]] bool may_gather(const Tracked& job);

  Instant note_move(Tracked& job);
  void recharge(Tracked& job);
  void set_aside(Tracked& job);
  Instant file_booked(Tracked& job);
  Instant file_unbooked(Tracked& job);
  std::optional<Reason> gate(Tracked& job);
  std::optional<Reason> await_dependencies(Tracked& job);
  Instant enforce_times(Tracked& job);

  void evict_down_to_limits();
  void withdraw_beyond_limits();

  World& world_;
  WaitingLine line_{world_};
  Evictions evictions_{world_, line_};
  Planner planner_{world_, line_, evictions_};

  std::map<JobId, Tracked*> moving_;  // to places that their sites have yet to confirm
  Epoch swept_at_ = 0;
  std::set<std::pair<JobId, JobId>> dependents_;  // of the first
  Instant standings_due_{};
  Instant standings_made_{};
};

}  // namespace tutti::broker
