// The broker's share of the promise in docs/protocol.md, asserted in every build. The simulation checks the
// promise from outside; these stop a broker before it stores or sends a decision that would break it.
// Each throws BrokenInvariant.
#pragma once

#include "broker/jobs/job.hpp"

namespace tutti::broker {

// The job's plan suits its phase.
void check_consistent(const Job& job);

// All or none: the plan books a cluster for every part, and it is not an attempt that may have run.
void check_may_commit(const Job& job, const Plan& plan);

// No command runs unless every part has its resources, and none runs twice unless the job asked for that.
void check_may_go(const Job& job, Seconds stage);

// A job is neither final nor queued again while one of its parts may still be running.
void check_may_leave_clusters(const Job& job);

// A job is preempted only if it allows that, and only for a job whose own place is committed.
void check_may_preempt(const Job& victim, const Job* preemptor);

}  // namespace tutti::broker
