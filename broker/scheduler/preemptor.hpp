// The rules of preemption: which job may preempt which, and from when. VictimFinder chooses the victims.
//
// A job may preempt a running, preemptible job of lower priority. If its bank is within its guarantee, it may
// also *reclaim* from a bank that is above its own guarantee, whatever the priorities.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/job_table.hpp"
#include "broker/scheduler/pending_queue.hpp"

namespace tutti::broker {

class Preemptor {
 public:
  Preemptor(const Clock& clock, const Policy& policy, const Federation& federation, const JobTable& jobs,
            Lifecycle& lifecycle, PendingQueue& queue)
      : clock_(clock),
        policy_(policy),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        queue_(queue) {}

  // Call after a job has changed.
  void update(const JobEntry& job);

  // What a pending job may do. None of these asks a cluster.

  // When the job will have waited long enough to preempt, or never.
  [[nodiscard]] Instant may_preempt_from(const JobEntry& job) const;
  // Whether a search for victims is allowed now, and has any chance.
  [[nodiscard]] bool may_help(const JobEntry& job) const;
  [[nodiscard]] bool might_meet_deadline(const JobEntry& job) const;
  // A clause for the job's reason, or nothing if preemption does not concern the job.
  [[nodiscard]] std::string why_not(const JobEntry& job) const;

  // The bookings that have yet to start, and that the job may take the place of: first the reservations of
  // lower priority, and then the fixed starts that it could preempt if they were running.
  [[nodiscard]] std::vector<BookingKey> displaceable_by(const JobEntry& job) const;
  // False only if there are none of those. It takes constant time.
  [[nodiscard]] bool may_displace_any(const JobEntry& job) const;

  // What a search for victims goes by.

  // The running jobs that allow preemption, each with its priority, the lowest first.
  [[nodiscard]] const std::set<std::pair<int, JobId>>& preemptible() const { return preemptible_; }
  // The work that stopping a running job would lose, in core-milliseconds.
  [[nodiscard]] std::int64_t work_lost(const Job& victim) const;
  // How much a bank can lose and still have its guarantee.
  [[nodiscard]] Size surplus_of(const std::string& bank) const;
  // Whether the job's bank would still be within its guarantee with `size` more.
  [[nodiscard]] bool may_reclaim(const Job& job, const Size& size) const;
  // Whether this bank is not the job's own, and would still have its guarantee without `size`.
  [[nodiscard]] bool may_reclaim_from(const Job& job, const std::string& bank, const Size& size = {}) const {
    return bank != job.spec->bank && surplus_of(bank).covers(size);
  }
  // False if no job of this one's priority could displace or preempt any other.
  [[nodiscard]] bool may_take_room_at_priority_of(const JobEntry& job) const;
  // How long victims take to go.
  [[nodiscard]] Seconds notice() const { return policy_.grace + Seconds{1}; }

  // Preempting.

  // Checks the rules again for the victims that were chosen,
  // since jobs start and end while a draft is being held.
  [[nodiscard]] bool may_still_preempt(const Job& job, const Plan& draft,
                                       std::span<const BookingKey> victims);
  // Stops the victim for a job whose plan has just been committed.
  void preempt_for(const Job& job, Job& victim);
  // Stops the victim because a limit has been lowered.
  void preempt_to_meet(const LimitCalendar& limit, Job& victim);

 private:
  [[nodiscard]] bool ever_preempts(const Job& job) const;
  [[nodiscard]] bool may_displace_a_fixed_start(const JobEntry& job) const;
  [[nodiscard]] Size use_of(const std::string& bank) const;
  [[nodiscard]] bool has_possible_victims(const Job& job) const;

  const Clock& clock_;
  const Policy& policy_;
  const Federation& federation_;
  const JobTable& jobs_;
  Lifecycle& lifecycle_;
  PendingQueue& queue_;

  std::set<std::pair<int, JobId>> preemptible_;
  std::map<JobId, int> priorities_;  // under which jobs are in `preemptible_`
  // What each job counted for towards its bank's guarantee, when last updated.
  std::map<JobId, Size> counted_;
  mutable std::optional<std::map<std::string, Size>> bank_use_;  // worked out on demand
};

}  // namespace tutti::broker
