// Plans jobs that have a part on a site where Tutti can make no reservation. Such a part waits in the site's
// own queue as a placeholder job, and the rest of the job is booked only once every placeholder is running.
#pragma once

#include <map>
#include <string>

#include "broker/jobs/idling.hpp"
#include "broker/scheduler/committer.hpp"
#include "broker/scheduler/placeholder_timing.hpp"
#include "broker/scheduler/placeholder_turns.hpp"
#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

// Whether the draft starts later than now only because powered-down nodes have to boot. Only a booking wakes
// them, so waiting for that start to come closer would be in vain.
bool waits_only_for_boot(const Federation& federation, const Plan& draft, Instant now);

class PlaceholderPlanner {
 public:
  PlaceholderPlanner(const Clock& clock, const Settings& settings, Federation& federation,
                     Lifecycle& lifecycle, PendingQueue& queue, PlanningAttempts& attempts,
                     Committer& committer)
      : clock_(clock),
        settings_(settings),
        federation_(federation),
        lifecycle_(lifecycle),
        queue_(queue),
        attempts_(attempts),
        committer_(committer) {}

  // Has the job gather its placeholders, or leaves it pending if it is too early for that. `under_limits`
  // says that a limit or a link, and not only its clusters, may have decided the draft's start.
  void submit(JobEntry& job, Plan draft, const Placement& placement, bool under_limits);

  // What a gathering job needs now, if anything.
  [[nodiscard]] std::optional<PlanningGoal> goal_for(const JobEntry& job) const;
  // When the timing of a gathering job's placeholders is to be looked at again, even if nothing changes.
  [[nodiscard]] Instant next_review(const JobEntry& job) const;

  // Carries out an attempt whose goal is `time_placeholders`: asks the job's clusters when they could start
  // it, and sends or withdraws placeholders to suit.
  void review(JobEntry& job);

  // Carries out an attempt whose goal is `join_placeholders`:
  // holds the job's other parts for an immediate start.
  void join(JobEntry& job);

  // Call after a job has changed.
  void update(const JobEntry& job);

 private:
  // A review holds until its time, or until one of the things that it went by has changed.
  struct Review {
    std::vector<std::pair<bool, std::optional<Time>>> parts;  // whether each idles, and its site's estimate
    std::vector<bool> withheld;
    Instant expires{};

    explicit Review(const Plan& plan);
  };

  void carry_out(JobEntry& job, const OfferedStarts& offered);

  const Clock& clock_;
  const Settings& settings_;
  Federation& federation_;
  Lifecycle& lifecycle_;
  PendingQueue& queue_;
  PlanningAttempts& attempts_;
  Committer& committer_;

  PlaceholderTurns turns_;
  std::map<JobId, Review> reviews_;
};

}  // namespace tutti::broker
