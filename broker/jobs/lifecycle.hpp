// A job's life once a plan is decided: commit, barrier, run, and exactly one ending.
//
// Everything here follows from the stored job and what agents last said, so a restart, or a new session with
// an agent, needs only to look again. commit.cpp has the protocol up to go, setbacks.cpp the plans that
// do not get that far, and ending.cpp the rest.
#pragma once

#include <string>

#include "broker/clusters/federation.hpp"
#include "broker/clusters/settings.hpp"
#include "broker/jobs/job.hpp"
#include "broker/jobs/journal.hpp"
#include "broker/placement/usage.hpp"

namespace tutti::broker {

class Lifecycle {
 public:
  Lifecycle(const Settings& settings, Federation& federation, Journal& journal, UsageHistory& usage)
      : settings_(settings), federation_(federation), journal_(journal), usage_(usage) {}

  // The plan is held on every cluster that it is about to be committed on. It replaces any earlier one.
  void commit(Job& job, Plan plan);

  // Of the job's current plan.
  void observe(Job& job, const std::string& cluster, const peer::Status& status);

  // A session has begun, and the agent has this of the plan's booking, or nothing.
  void reconcile(Job& job, const std::string& cluster, const peer::Status* status);

  // Does whatever is due, and says when to look again.
  Instant advance(Job& job);

  // Gives up a plan that has not begun. After a setback, the next try waits a little.
  void withdraw(Job& job, Reason reason);
  void set_back(Job& job, Reason reason);

  void cancel(Job& job, const std::string& by);

  // Stops a job that has begun. The first verdict stands.
  void stop(Job& job, Verdict verdict);

  // Makes final a job that has not begun, or none of whose parts is known to run.
  void finish(Job& job, JobState state, Reason reason);

  // Tells every agent the ends that the plan now has.
  void retime(const Job& job);

  // The last moment at which go may be given to a plan's first stage.
  [[nodiscard]] Instant last_go(const Job& job) const;

  [[nodiscard]] UsageSpan spell_of(const Job& job, const Piece& piece) const;

 private:
  void send_commit(const Job& job, const Leg& leg);
  void send_go(const Job& job, const Leg& leg);
  void send_stop(const Job& job, const Leg& leg);
  void send_retime(const Job& job, const Leg& leg, bool only_if_needed);
  void release(Job& job);

  void observe_before_go(Job& job, Leg& leg, const peer::Status& status);
  void observe_after_go(Job& job, Leg& leg, const peer::Status& status);

  Instant await_commits(Job& job);
  Instant await_placeholders(Job& job);
  Instant await_barrier(Job& job, Seconds stage);
  void give_go(Job& job, Seconds stage);
  void miss_barrier(Job& job, Seconds stage);
  // A setback that the site caused, and may cause again. After too many for one cause the job fails.
  void count_miss(Job& job, Reason reason, const std::string& cluster, const PendingReason& cause);
  // Charges a piece that never ran for the time that it held its nodes.
  void charge_wait(const Job& job, Piece& piece);
  [[nodiscard]] bool is_heard(const std::string& name);
  [[nodiscard]] bool is_ready(const Piece& piece);
  [[nodiscard]] Seconds slack(const Job& job, Seconds stage) const;

  void note_start(Job& job);
  void end_piece(Job& job, Piece& piece, Outcome outcome);
  void judge(Job& job, const Piece& piece);
  Instant watch_clusters(Job& job);
  void conclude(Job& job);

  [[nodiscard]] Instant now() const { return journal_.now; }

  const Settings& settings_;
  Federation& federation_;
  Journal& journal_;
  UsageHistory& usage_;
};

}  // namespace tutti::broker
