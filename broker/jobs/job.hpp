// A job as the broker keeps it. Anyone can read its phase and its plan, and only Lifecycle changes them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/jobs/job_array.hpp"
#include "broker/jobs/log_locations.hpp"
#include "broker/jobs/phase.hpp"
#include "broker/jobs/plan.hpp"
#include "broker/jobs/transfer.hpp"
#include "core/model/job.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

// What is stored of a job, besides its description, its state and its plan.
struct JobRecord : FeasibilityFindings {
  JobId id{};
  std::string user;
  std::string key;  // a repeated submission with the same key gets this job again
  Instant submitted{};
  int priority = default_priority;

  // The size of the commands, scripts and environments that are only on disk; see stored_description.hpp.
  std::int64_t bytes_on_disk = 0;

  Reason reason;           // why it ended or is stopping, or the scheduler's last word on it; see WaitReasons
  int run = 1;             // the attempt number that users see, which rises only when it runs again
  Attempt last_attempt{};  // the number of the latest draft or plan
  Attempt last_begun{};    // the number of the latest plan that was given a go
  bool cancel_requested = false;              // so the job is not requeued, whatever its verdict
  std::vector<JobId> preempted_by;            // this job never preempts those in return
  std::map<std::string, std::string> ran_on;  // for each part, the cluster of its latest run
  LogLocations logs;                          // empty for the runs that a broker of version 0.2 began
  std::optional<Instant> finished;
  std::vector<Event> history;
  std::map<std::string, std::int64_t> misses;  // starts missed since the job last ran, by cluster and cause
  std::map<std::string, Millis> idled;         // by each part's placeholders, apart from those that idle now
  std::vector<PartTransfer> transfers;         // for each part of the present run that has files

  std::int64_t restarts = 0;  // how many of its runs its `restarts` have caused
  bool dependencies_met = false;
  // It depends on this member of an array, or on this whole array, which did not complete. So it waits until
  // it is given another dependency.
  std::optional<Dependency> awaits_rerun_of;
  std::optional<JobId> resubmitted_as;
};

class Job : public JobRecord {
 public:
  // A member as it is until it has been split off: queued, and with no history.
  static Job member_of(const std::shared_ptr<JobArray>& array, JobId id);

  std::shared_ptr<const JobSpec> spec;
  std::shared_ptr<JobArray> array;  // of which it is a member, if any

  // Set until the job is accepted or rejected, and then called once: with nothing,
  // or with why it was rejected.
  std::function<void(std::optional<std::string> refusal)> answer_submitter;

  // After a failed try, the job is not planned again before this time. A restart forgets it.
  Instant backoff_until{};

  // How much longer its inputs have taken than was allowed for. Guesses for other clusters add this, or a
  // guess that is too low would draw the job from one to the next for ever. A restart forgets it.
  Millis staging_overrun{};
  // It moves only because its inputs are early or late, so its parts stay on their clusters.
  bool stays_with_inputs = false;

  // The job gets no go until this is 0. It is counted again after a restart.
  std::size_t unmet_dependencies = 0;

  [[nodiscard]] Phase phase() const { return status_.phase(); }
  [[nodiscard]] JobState state() const { return status_.state(); }

  [[nodiscard]] bool is_accepted() const { return phase() >= Phase::queued; }
  [[nodiscard]] bool is_over() const { return phase() == Phase::rejected || phase() == Phase::finished; }
  // It has not begun, and still may. That includes a job that is booked, and one that is not yet accepted.
  [[nodiscard]] bool is_pending() const { return phase() < Phase::launching && phase() != Phase::rejected; }
  // It holds resources on its clusters, for now or for later.
  [[nodiscard]] bool is_booked() const { return phase() > Phase::queued && phase() < Phase::finished; }
  [[nodiscard]] bool has_begun() const { return phase() >= Phase::launching && phase() < Phase::finished; }
  // It has begun, or starts as soon as it can. Such a job counts towards its bank's guarantee.
  [[nodiscard]] bool is_active() const { return has_begun() || (is_booked() && plan_->is_firm()); }

  // A booked job has a plan. A finished job keeps the plan that it last ran under, if it ran.
  [[nodiscard]] const std::optional<Plan>& plan() const { return plan_; }
  [[nodiscard]] BookingKey booking_key() const { return {id, plan_->attempt}; }
  // The key by which one cluster knows the job. It differs only for placeholders that were sent again.
  [[nodiscard]] BookingKey key_of(const ClusterBooking& booking) const {
    return {id, plan_->attempt_of(booking)};
  }

  // The phase in which a job with this plan and description waits for its start.
  [[nodiscard]] Phase phase_before_barrier() const;

  // The last moment at which a job with a fixed start may begin, but for the barrier's own slack.
  [[nodiscard]] Time latest_start() const { return *spec->start + spec->late_start; }

  // While a job moves, users are shown its old plan until every cluster has secured the new one.
  [[nodiscard]] const Plan* moving_from() const { return moving_from_.get(); }
  [[nodiscard]] Instant moved_at() const { return moved_at_; }

  // Whether the part has yet to end, and has no duration of its own, so that extending the job extends it.
  [[nodiscard]] bool runs_to_the_end(const PlannedPart& part) const {
    return !part.ended() && !spec->parts[part.part].duration;
  }
  // The new end, while the clusters of a running job are being asked whether it can be extended.
  [[nodiscard]] std::optional<Time> extending_to() const { return extending_to_; }

 private:
  friend class Lifecycle;
  friend Job read_job(const Record& record, const JobArrays& arrays);

  JobStatus status_;
  std::optional<Plan> plan_;

  // None of these is stored.
  std::unique_ptr<Plan> moving_from_;
  Instant moved_at_{};
  int failed_starts_ = 0;  // plans lost since the job last ran, which lengthen its backoff
  std::optional<Time> extending_to_;
};

// What a plan, which may be a draft, asks of one of its clusters.
peer::BookingRequest booking_request(const Job& job, const Plan& plan, const ClusterBooking& booking);

}  // namespace tutti::broker
