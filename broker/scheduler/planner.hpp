// Places a job: searches for its windows, and then chooses between starting it, reserving for it, sending its
// placeholders and leaving it pending.
#pragma once

#include "broker/scheduler/backfill_lookahead.hpp"
#include "broker/scheduler/committer.hpp"
#include "broker/scheduler/eligibility.hpp"
#include "broker/scheduler/feasibility.hpp"
#include "broker/scheduler/placeholders.hpp"
#include "broker/scheduler/planning_attempt.hpp"
#include "broker/scheduler/preemptor.hpp"
#include "broker/scheduler/prefilter.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

class Planner {
 public:
  Planner(const Clock& clock, const Federation& federation, Lifecycle& lifecycle, WindowFinder& finder,
          PendingQueue& queue, Prefilter& prefilter, PlanningAttempts& attempts, const Preemptor& preemptor,
          const Eligibility& eligibility, PlaceholderPlanner& placeholders, Committer& committer,
          BackfillLookahead& lookahead)
      : clock_(clock),
        federation_(federation),
        lifecycle_(lifecycle),
        finder_(finder),
        queue_(queue),
        prefilter_(prefilter),
        attempts_(attempts),
        preemptor_(preemptor),
        eligibility_(eligibility),
        placeholders_(placeholders),
        committer_(committer),
        lookahead_(lookahead) {}

  // Carries out an attempt whose goal is `start_now` or `earliest`. The attempt may be over when this
  // returns.
  void place(JobEntry& job);
  // Probes for a job that waits for its turn to try to start now.
  void look_ahead(const JobEntry& job);

 private:
  struct Search {
    SearchRequest request;
    WindowFinder::Options options;
  };

  [[nodiscard]] Search first_search(const JobEntry& job, const PlanningAttempt& attempt) const;
  void search_from(JobEntry& job, Time start_to_keep);
  void search_for_late_start(JobEntry& job, SearchResult on_time);
  void choose(JobEntry& job, const WindowSearch& search);
  void take(JobEntry& job, const WindowSearch& search, const Placement& placement, Seconds duration);
  void wait_for_start(JobEntry& job, const Plan& draft, const SearchResult& result);
  void refuse_fixed_start(JobEntry& job, Blocker violation);
  void found_no_window(JobEntry& job, const SearchResult& result);
  void finish_feasibility_check(JobEntry& job, Reason no_window);

  const Clock& clock_;
  const Federation& federation_;
  Lifecycle& lifecycle_;
  WindowFinder& finder_;
  PendingQueue& queue_;
  Prefilter& prefilter_;
  PlanningAttempts& attempts_;
  const Preemptor& preemptor_;
  const Eligibility& eligibility_;
  PlaceholderPlanner& placeholders_;
  Committer& committer_;
  BackfillLookahead& lookahead_;
  FeasibilityChecker feasibility_{clock_, federation_, finder_, false};
};

}  // namespace tutti::broker
