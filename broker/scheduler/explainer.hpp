// Asks the clusters what is in the way of the jobs near the front of the queue, and keeps the answers as
// their Explanations. That costs each cluster a search which planning does not need, so it is done in the
// background, in a small share of the time.
#pragma once

#include <deque>
#include <memory>
#include <set>

#include "broker/scheduler/planning_attempt.hpp"
#include "broker/scheduler/wait_reasons.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

class Explainer {
 public:
  Explainer(const Clock& clock, const Settings& settings, const Federation& federation, JobTable& jobs,
            WindowFinder& finder, const PendingQueue& queue, const PlanningAttempts& attempts,
            const Preemptor& preemptor, const WaitReasons& reasons)
      : clock_(clock),
        settings_(settings),
        federation_(federation),
        jobs_(jobs),
        finder_(finder),
        queue_(queue),
        attempts_(attempts),
        preemptor_(preemptor),
        reasons_(reasons) {}

  // Call after a job has changed.
  void look_again() { next_look_ = {}; }
  // Call at the end of each step of the engine, and at next_wake().
  void run();
  [[nodiscard]] Instant next_wake() const;

 private:
  // A search that is under way, and how its job stood when it began.
  struct Question {
    JobId job;
    std::shared_ptr<const JobSpec> spec;
    Attempt plan;
    Generation as_of;
    Instant asked_at;
    Millis round_trip;  // to the furthest of its clusters, which is no work for them
  };

  [[nodiscard]] Instant next_turn() const;
  [[nodiscard]] bool needs_explaining(const JobEntry& job) const;
  void list_wanted();
  void explain(const JobEntry& job);
  void take_answer(const Question& question, const SearchResult& result);
  void rest_after(Millis work);

  const Clock& clock_;
  const Settings& settings_;
  const Federation& federation_;
  JobTable& jobs_;
  WindowFinder& finder_;
  const PendingQueue& queue_;
  const PlanningAttempts& attempts_;
  const Preemptor& preemptor_;
  const WaitReasons& reasons_;

  std::deque<JobId> wanted_;
  std::set<JobId> under_way_;
  Generation seen_ = 0;
  Instant next_look_{};  // at the queue, for more jobs to explain
  Instant last_turn_{};
  Instant rested_at_{};
};

}  // namespace tutti::broker
