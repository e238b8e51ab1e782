// The released format has no phase. It has the state that users see and a few flags in the plan, and this
// file is the only one that translates between the two.
#include "broker/jobs/stored_job.hpp"

#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

struct StoredPlan : Plan {
  bool firm = false;
  bool gathering = false;
  bool stopping = false;

  TUTTI_FIELDS(attempt, start, duration, kept_from, firm, gathering, parts, bookings, routes, properties,
               must_move, start_is_outdated, go_stage, verdict, stopping, fewest_nodes)
  TUTTI_WIRE_NAMES({"parts", "pieces"}, {"bookings", "legs"}, {"must_move", "trouble"},
                   {"start_is_outdated", "outdated"}, {"go_stage", "cued"})
};

struct StoredRecord : JobRecord {
  JobState state = JobState::pending;
  std::optional<StoredPlan> plan;

  TUTTI_FIELDS(id, user, key, submitted, priority, fully_checked, smallest_nodes, least, state, reason, run,
               last_attempt, last_begun, plan, cancel_requested, preempted_by, ran_on, finished, history,
               misses, logs, bytes_on_disk, forgoes_commands, idled, transfers, restarts, dependencies_met,
               awaits_rerun_of, resubmitted_as)
  TUTTI_WIRE_NAMES({"fully_checked", "vetted"}, {"smallest_nodes", "frugal"}, {"last_begun", "last_cued"},
                   {"cancel_requested", "cancelled"}, {"preempted_by", "evicted_by"})
};

struct StoredJob {
  std::optional<JobSpec> spec;  // unless it is its array's
  StoredRecord record;
  std::optional<JobId> array;

  TUTTI_FIELDS(spec, record, array)
};

Plan::Kind kind_of(const StoredPlan& plan) {
  if (plan.gathering) return Plan::Kind::estimated;
  if (plan.kept_from) return Plan::Kind::preempting;
  return plan.firm ? Plan::Kind::firm : Plan::Kind::movable;
}

// `job` has its description and its plan already.
JobStatus status_of(const Job& job, JobState state, bool stopping) {
  const auto& plan = job.plan();
  if (is_final(state)) return {Phase::finished, state};
  if (!plan) return {Phase::queued, state};
  if (stopping) return {Phase::stopping, state};
  if (plan->go_stage) return {state == JobState::running ? Phase::running : Phase::launching, state};
  // The job may have been stored in the middle of a move. The old plan, which its state was about, is gone.
  if (!plan->is_secured()) return {job.phase_before_barrier(), JobState::pending};
  return {state == JobState::starting ? Phase::at_barrier : job.phase_before_barrier(), state};
}

}  // namespace

std::string encode_job(const Job& job) {
  StoredJob stored{.record = {job, job.state()}};
  if (job.array) stored.array = job.array->id;
  if (!job.array || job.spec != job.array->spec) stored.spec = *job.spec;
  if (const auto& plan = job.plan()) {
    stored.record.plan = {*plan, plan->is_firm(), plan->kind == Plan::Kind::estimated,
                          job.phase() == Phase::stopping || job.phase() == Phase::finished};
  }
  return encode(stored);
}

Job read_job(const Record& record, const JobArrays& arrays) {
  auto [spec, stored, array] = decode<StoredJob>(record.body);
  if (array ? !arrays.contains(*array) : !spec)
    throw DecodeError("job " + record.key + " has no description");
  const bool stopping = stored.plan && stored.plan->stopping;

  Job job;
  if (array) job.array = arrays.at(*array);
  job.spec = spec ? std::make_shared<const JobSpec>(*std::move(spec)) : job.array->spec;
  if (stored.plan) {
    stored.plan->kind = kind_of(*stored.plan);
    job.plan_ = static_cast<Plan&&>(*stored.plan);
  }
  job.status_ = status_of(job, stored.state, stopping);
  static_cast<JobRecord&>(job) = static_cast<JobRecord&&>(stored);
  return job;
}

}  // namespace tutti::broker
