// Decides which pending job is planned next, and with what goal. Its work follows what has changed: a job is
// looked at when it arrives, and after that only when something has been freed that it might be able to use.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "broker/scheduler/arrays.hpp"
#include "broker/scheduler/committer.hpp"
#include "broker/scheduler/dependencies.hpp"
#include "broker/scheduler/eligibility.hpp"
#include "broker/scheduler/explainer.hpp"
#include "broker/scheduler/fair_share.hpp"
#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/placeholders.hpp"
#include "broker/scheduler/planner.hpp"
#include "broker/scheduler/planning_attempt.hpp"
#include "broker/scheduler/preemptor.hpp"
#include "broker/scheduler/prefilter.hpp"
#include "broker/scheduler/queue_pass.hpp"
#include "broker/scheduler/victim_finder.hpp"

namespace tutti::broker {

class Scheduler {
 public:
  Scheduler(const Clock& clock, const Settings& settings, Federation& federation, JobTable& jobs,
            Lifecycle& lifecycle, Journal& journal, const UsageHistory& usage, QuotaTracker& quotas,
            WindowFinder& finder, Predictor& predictor, Dependencies& dependencies, Arrays& arrays);

  // scheduler.cpp: the scheduling cycle.

  // Begins a planning attempt for each due job whose turn it is, as far as the budget allows. Returns true if
  // the engine should follow up the jobs that have changed, and then run another cycle at once.
  bool cycle(WorkBudget& budget);
  // Marks the jobs whose time to be tried again has come.
  void run_timers();
  void explain_waiting_jobs() { explainer_.run(); }
  [[nodiscard]] Instant next_wake() const {
    return std::min(
        {queue_.next_retry(), fair_share_.next_update(), explainer_.next_wake(), hold_order_.next_wake()});
  }

  // queueing.cpp: keeping the queue true to jobs and clusters as they change.

  // Puts a job that has changed on the list where it now belongs. Returns when to call this again.
  Instant job_changed(JobEntry& job);
  // Plans a job afresh, because it is new or because its description, its priority or the policy has changed.
  void replan(JobEntry& job);
  void cancel_planning(JobEntry& job) { attempts_.cancel(job); }
  void set_priority(JobEntry& job, int priority, const std::string& by);
  // `freed` means that something was given back,
  // and `new_capacity` that a job with no window may now have one.
  void resources_changed(const Cluster& cluster, bool freed, bool new_capacity);
  // The cluster has come up, gone down or stopped lagging.
  void cluster_changed(const Cluster& cluster);

  // policy_change.cpp

  // Charges every plan to the new policy's limits. With `enforce`, plans that it does not allow are undone.
  void apply_policy(bool enforce);

  [[nodiscard]] const Eligibility& eligibility() const { return eligibility_; }
  [[nodiscard]] const WaitReasons& reasons() const { return reasons_; }
  [[nodiscard]] const Preemptor& preemptor() const { return preemptor_; }

 private:
  bool follow_up_provisional_holds();
  JobEntry* next_due(const QueueRank* after, WorkBudget& budget);
  void look_ahead(WorkBudget& budget);
  void mark_heads_due();
  std::optional<PlanningGoal> goal_for(JobEntry& job);
  std::optional<PlanningGoal> goal_without_preemption(JobEntry& job);
  void plan(JobEntry& job, PlanningGoal goal, std::vector<const Cluster*> clusters);
  [[nodiscard]] bool may_reserve(const JobEntry& job) const;
  [[nodiscard]] bool is_fcfs() const { return policy_.queue_policy == QueuePolicy::fcfs; }

  void apply_dependencies(JobEntry& job);
  Instant enforce_times(JobEntry& job);
  [[nodiscard]] Pool pool_for(const JobEntry& job) const;
  Instant update_pool(JobEntry& job);
  Instant watch_not_before(JobEntry& job);
  Instant enqueue(JobEntry& job);
  Instant enqueue_booked(JobEntry& job);
  void dequeue(JobEntry& job);
  Instant track_move(JobEntry& job);
  void recharge(JobEntry& job);
  void retry_inadmissible(const Cluster* changed);

  void apply_defaults_to_old_jobs();
  void preempt_down_to_limits();
  void requeue_beyond_limits(bool enforce);

  const Clock& clock_;
  const Policy& policy_;
  const Timing& timing_;
  const Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  Journal& journal_;
  QuotaTracker& quotas_;
  const WindowFinder& finder_;
  Predictor& predictor_;
  Dependencies& dependencies_;
  Arrays& arrays_;

  PendingQueue queue_;
  FairShare fair_share_;
  Eligibility eligibility_;
  Preemptor preemptor_;
  Prefilter prefilter_;
  QueuePass pass_;
  HoldOrder hold_order_;
  PlanningAttempts attempts_;
  VictimFinder victim_finder_;
  Committer committer_;
  PlaceholderPlanner placeholders_;
  BackfillLookahead lookahead_;
  Planner planner_;
  WaitReasons reasons_;
  Explainer explainer_;

  std::map<JobId, JobEntry*> moving_;  // jobs that have moved to a place that its site has yet to confirm
};

}  // namespace tutti::broker
