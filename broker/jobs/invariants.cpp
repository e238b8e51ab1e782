#include "broker/jobs/invariants.hpp"

#include <algorithm>

#include "core/model/invariant.hpp"

namespace tutti::broker {

void check_consistent(const Job& job) {
  const auto& plan = job.plan();
  if (job.phase() == Phase::finished) {
    return invariant(!plan || (plan->go_stage && plan->verdict), "a finished job keeps only a plan that ran");
  }
  invariant(plan.has_value() == job.is_booked(), "a job has a plan exactly while it is booked");
  if (!plan) return;
  invariant(plan->go_stage.has_value() == job.has_begun(), "a job has begun exactly when its go is stored");
  invariant((plan->kind == Plan::Kind::estimated) == (job.phase() == Phase::gathering),
            "a job gathers exactly while its start is an estimate");
  invariant(job.phase() != Phase::stopping || plan->verdict, "a job that is stopping has a verdict");
}

void check_may_commit(const Job& job, const Plan& plan) {
  invariant(job.is_accepted() && job.is_pending(), "only an accepted job that has not begun is given a plan");
  invariant(plan.attempt > job.last_begun && !plan.go_stage,
            "an attempt that began is never committed again");
  invariant(plan.kept_from.has_value() == (plan.kind == Plan::Kind::preempting),
            "only a preempting plan keeps resources before its start");
  for (std::size_t index = 0; index < job.spec->parts.size(); ++index) {
    invariant(std::ranges::find(plan.parts, index, &PlannedPart::part) != plan.parts.end(),
              "a plan places every part of its job");
  }
  for (const PlannedPart& part : plan.parts)
    invariant(plan.booking_on(part.cluster) != nullptr, "a plan books every cluster that it uses");
}

void check_may_go(const Job& job, Seconds stage) {
  const Plan& plan = *job.plan();
  invariant(
      job.phase() == Phase::at_barrier || job.phase() == Phase::launching || job.phase() == Phase::running,
      "go is given only at the barrier, or to a later stage");
  invariant(!plan.go_stage || *plan.go_stage < stage, "each stage is given one go");
  invariant(job.run == 1 || job.spec->may_run_again(), "a job runs again only if it asked for that");
  invariant(plan.is_secured() && !plan.must_move, "go is given only when every cluster has secured the plan");
  invariant(job.unmet_dependencies == 0, "go is given only when every dependency is met");
  for (const PlannedPart& part : plan.parts) {
    invariant(part.offset != stage || part.status.phase == peer::PartPhase::ready,
              "go is given only when every part of the stage has its resources");
  }
}

void check_may_leave_clusters(const Job& job) {
  const auto& plan = job.plan();
  invariant(!plan || !plan->go_stage || std::ranges::all_of(plan->parts, &PlannedPart::ended),
            "a job that has begun gives up its plan only once every part has ended");
}

void check_may_preempt(const Job& victim, const Job* preemptor) {
  invariant(victim.has_begun() && victim.spec->preemptible,
            "only a preemptible job that has begun is preempted");
  if (preemptor == nullptr) return;
  invariant(preemptor->is_booked() && preemptor->plan()->kind == Plan::Kind::preempting,
            "a job is preempted only for a job whose place is committed");
  invariant(std::ranges::find(preemptor->preempted_by, victim.id) == preemptor->preempted_by.end(),
            "two jobs never preempt each other");
}

}  // namespace tutti::broker
