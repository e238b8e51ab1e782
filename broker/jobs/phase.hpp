// Where a job is in its life. docs/architecture.md has the diagram, and phase.cpp the legal transitions.
#pragma once

#include "core/model/fields.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

enum class Phase {
  // The submitter is still waiting for an answer. The job is not stored, and nobody else can see it.
  validating,  // its clusters are being asked whether it could ever fit
  admitting,  // it could fit, but its fixed start or deadline is accepted only once planning has looked at it
  rejected,   // it was refused, and is about to be erased

  queued,  // it has no plan

  // The job has a plan, and none of its parts has been given a go.
  gathering,  // its placeholders wait in their sites' queues, and the rest of it is booked once they run
  reserved,   // it is booked for later; it may move to an earlier time, and a higher priority may displace it
  pinned,     // it starts now or at a fixed start, so no other job may displace it
  preempting,  // it starts as soon as the jobs that it preempts have stopped
  at_barrier,  // its start has come, and it waits for every part to be ready

  // The job has begun: go is stored, so its commands may be running.
  launching,  // not every part that was given a go has been seen to start
  running,
  stopping,  // its verdict is settled, and it waits for its parts to be gone

  finished,
};

constexpr auto words(Phase) {
  return word_list("validating", "admitting", "rejected", "queued", "gathering", "reserved", "pinned",
                   "preempting", "at-barrier", "launching", "running", "stopping", "finished");
}

bool is_legal_transition(Phase from, Phase to);

// Whether users may be shown this state for a job in this phase. Their states are coarser, and lag behind: a
// reserved job is shown as pending until every cluster has confirmed its booking.
bool may_show(Phase phase, JobState state);

// A job's phase, and the state that users see.
class JobStatus {
 public:
  // A job that has just been submitted.
  JobStatus() = default;
  // A job that is read from the store.
  JobStatus(Phase phase, JobState state);

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] JobState state() const { return state_; }

  // The only way to change either. Throws BrokenInvariant for a change that the tables do not allow.
  void transition(Phase to, JobState shown);

 private:
  Phase phase_ = Phase::validating;
  JobState state_ = JobState::pending;
};

}  // namespace tutti::broker
