// Every change to a job's phase and to its plan, from its submission to exactly one ending.
//
// What is due follows from the stored job and from what its agents last reported. So after a restart, or when
// an agent begins a new session, it is enough to look at the job again.
#pragma once

#include <optional>
#include <string>

#include "broker/clusters/clock.hpp"
#include "broker/clusters/federation.hpp"
#include "broker/clusters/settings.hpp"
#include "broker/jobs/job.hpp"
#include "broker/jobs/journal.hpp"
#include "broker/jobs/stored_description.hpp"
#include "broker/placement/usage.hpp"

namespace tutti::broker {

// A part may start this long after the last moment for its go, so that a stored go survives a broker's
// restart or a broken connection.
inline constexpr Seconds go_allowance{10};

class Lifecycle {
 public:
  Lifecycle(const Clock& clock, const Settings& settings, Federation& federation, Journal& journal,
            UsageHistory& usage, DescriptionStore& descriptions)
      : clock_(clock),
        settings_(settings),
        federation_(federation),
        journal_(journal),
        usage_(usage),
        descriptions_(descriptions) {}

  // lifecycle.cpp: taking a job in, and driving it.

  // The feasibility check has found nothing against the job.
  void validate(Job& job);
  // Stores the job and tells its submitter. It does nothing to a job that is accepted already.
  void accept(Job& job);
  void reject(Job& job, std::string why);

  // Takes in what an agent reports of the booking of the job's present plan.
  void observe(Job& job, const std::string& cluster, const peer::BookingStatus& status);
  // An agent has begun a session, and has this of the job's booking, or nothing. Sends it what it has missed.
  void reconcile(Job& job, const std::string& cluster, const peer::BookingStatus* status);
  // Does whatever is due for the job, and returns when to call this again.
  Instant advance(Job& job);

  // commit.cpp and barrier.cpp: from the decision to go.

  // Makes this the job's plan, in place of any earlier one, and tells its clusters. The caller must hold the
  // resources on each of them, except where the booking is a placeholder.
  void commit(Job& job, Plan plan);
  // The last moment at which go may be given to the plan's first stage.
  [[nodiscard]] Instant barrier_deadline(const Job& job) const;

  // gathering.cpp: placeholders.

  // Commits the placeholders that a gathering job has withheld from this cluster.
  void send_placeholders(Job& job, const std::string& cluster, Time expected_start);
  static void set_estimated_start(Job& job, Time start);

  // Withdraws only this cluster's placeholders, if the job has others that can keep their places. Otherwise
  // the job is requeued. Either way, the next try comes after a backoff.
  void give_up_booking(Job& job, const std::string& cluster, Reason reason, Millis least_backoff = {});

  // staging.cpp: a job's files.

  // Takes in what an agent reports of a part's folder. Returns false if the job has no more use for that.
  bool observe_transfer(Job& job, const std::string& cluster, peer::TransferStatus status);
  // An agent has begun a session. Asks it again for the transfers that are not done.
  void resume_transfers(Job& job, const std::string& cluster);

  // requeue.cpp: giving a plan up.

  // Releases the job's bookings, and puts it back in the queue.
  void requeue(Job& job, Reason reason);

  // ending.cpp: from go to the end.

  void cancel(Job& job, const std::string& by);
  // Stops a job that has begun. If it is stopping already, the earlier verdict stands.
  void stop(Job& job, Verdict verdict);
  // Stops a job to make room for `preemptor` or, if that is null, to meet a limit.
  void preempt(Job& victim, const Job* preemptor, std::string why);
  // Gives a job its final state. None of its parts may be running: use stop() for a job that has begun.
  void finish(Job& job, JobState state, Reason reason);

  // changes.cpp: what users and administrators change.

  // Gives a pending job a description with other times. A plan that it has must then move.
  void change_times(Job& job, JobSpec spec, const std::string& by);
  // Call once a pending job has been given other dependencies, and those have been counted.
  void note_new_dependencies(Job& job, const std::string& by);

  // Notes that the job's clusters are being asked to keep its resources until `end`.
  // One of the next two follows.
  void begin_extension(Job& job, Time end);
  void complete_extension(Job& job, JobSpec spec, const std::string& by);
  // `booking` is the one that was to be extended, and may have ended meanwhile.
  void abandon_extension(Job& job, BookingKey booking);
  // For `tutti recover`: the cluster reports that this attempt began there, which the restored store may not
  // know. Returns true if the job had to be ended, because how that attempt went cannot be found out.
  bool recover_start(Job& job, Attempt started, const std::string& cluster, const peer::Report& report);

 private:
  // Every change of phase goes through here. Without a state, users go on seeing the one that they saw.
  static void transition(Job& job, Phase to, std::optional<JobState> shown = std::nullopt);

  void send_commit(const Job& job, const JobSpec& launches, const ClusterBooking& booking);
  void observe_before_go(Job& job, ClusterBooking& booking, const peer::BookingStatus& status);
  Instant await_commits(Job& job);

  [[nodiscard]] bool has_places_to_keep(const Job& job, const std::string& cluster) const;
  void note_idling(Job& job, ClusterBooking& booking, const peer::BookingStatus& status);
  void end_idling(Job& job, PlannedPart& part);
  Instant await_placeholders(Job& job);
  Instant await_barrier(Job& job, Seconds stage);
  void give_go(Job& job, Seconds stage);
  void send_go(const Job& job, const ClusterBooking& booking);
  [[nodiscard]] Seconds barrier_slack(const Job& job, Seconds stage) const;
  [[nodiscard]] bool is_responsive(const std::string& name) const;
  [[nodiscard]] bool is_ready(const PlannedPart& part) const;

  void stage_inputs(Job& job, const JobSpec& launches);
  Instant await_inputs(Job& job);
  void move_for_inputs(Job& job, std::string why);
  void save_outputs(Job& job, const PlannedPart& part);
  std::optional<Instant> await_outputs(Job& job);
  static Verdict verdict_with_outputs(const Job& job);
  void stop_saving_outputs(Job& job, const std::string& by);
  void send_transfer(const Job& job, const JobSpec& launches, const PartTransfer& transfer);
  void finish_transfer(Job& job, PartTransfer& transfer);
  Instant give_up_if_stalled(Job& job, PartTransfer& transfer, Seconds limit);
  void abandon_transfer(Job& job, PartTransfer& transfer, std::string why);
  void clean_up_folders(Job& job);
  void clean_up(const Job& job, const PartTransfer& transfer, bool keeps_folder);

  // launching.cpp: parts that have their go, and have yet to start.
  Instant await_starts(Job& job);
  [[nodiscard]] Time start_deadline(const Job& job, const PlannedPart& part) const;
  [[nodiscard]] Verdict blame_absent_peer(const Job& job, Verdict verdict) const;

  void miss_barrier(Job& job, Seconds stage);
  [[nodiscard]] bool was_away_at(Time start) const;
  void count_miss(Job& job, Reason reason, const std::string& cluster, const SiteReason& cause);
  void requeue_with_backoff(Job& job, Reason reason);
  static Millis placeholder_backoff(int earlier_tries);
  void release(Job& job);
  void charge_idle_time(const Job& job, PlannedPart& part);

  void observe_after_go(Job& job, const ClusterBooking& booking, const peer::BookingStatus& status);
  void note_start(Job& job);
  void end_part(Job& job, PlannedPart& part, Outcome outcome);
  void apply_failure_policy(Job& job, const PlannedPart& ended);
  void send_stop(const Job& job, const ClusterBooking& booking);
  Instant watch_clusters(Job& job);
  void finish_or_requeue(Job& job);
  void count_in_array(const Job& ended);

  // reruns.cpp: whether a job that has begun runs again.
  [[nodiscard]] static bool would_restart(const Job& job, const Outcome& outcome);
  [[nodiscard]] bool is_checkpointing(const Job& job) const;
  [[nodiscard]] static bool would_run_again(const Job& job, const Verdict& verdict);
  [[nodiscard]] bool may_requeue(const Job& job, const Verdict& verdict, bool ran) const;
  void run_again(Job& job, Verdict verdict, bool ran);
  void keep_to_last_clusters(Job& job);

  void send_ends(const Job& job, const ClusterBooking& booking, bool only_if_different);

  [[nodiscard]] Instant now() const { return clock_.now(); }

  const Clock& clock_;
  const Settings& settings_;
  Federation& federation_;
  Journal& journal_;
  UsageHistory& usage_;
  DescriptionStore& descriptions_;
};

// What a part that has started has used up to `now`, or up to its end.
UsageSpan usage_of(const Job& job, const PlannedPart& part, Instant now);

}  // namespace tutti::broker
