#include "broker/engine/update.hpp"

#include <algorithm>
#include <utility>

#include "broker/engine/validation.hpp"

namespace tutti::broker {

JobSpec with_changes(JobSpec spec, const client::Update& request) {
  if (request.duration) spec.duration = request.duration;
  if (request.duration && spec.max_duration)
    spec.max_duration = std::max(*spec.max_duration, *request.duration);
  if (request.deadline) spec.deadline = request.deadline;
  // A job has a fixed start or a not-before, so either replaces the other.
  if (request.not_before || request.start) {
    spec.not_before = request.not_before;
    spec.start = request.start;
  }
  return spec;
}

void UpdateHandler::update(const Call& call, const Job& job, JobSpec spec) {
  auto refusal = check_description(spec, job.user, policy_, federation_);
  if (!refusal) refusal = check_times(spec, clock_.now());
  if (refusal) return call.reply(*std::move(refusal));
  const auto allowed = policy_.fixed_starts_per_user;
  if (spec.start && !job.spec->start && std::ssize(jobs_.counts_of(job.user).fixed_starts) >= allowed)
    return call.refuse(fmt::format("a user may hold at most {} jobs with a fixed start", allowed));

  const auto changed = std::make_shared<const JobSpec>(std::move(spec));
  feasibility_.check_feasible(job.user, changed, [this, call, id = job.id, changed](Feasibility feasibility) {
    if (feasibility.refusal) return call.refuse(feasibility.refusal->text);
    const bool has_times_to_meet = feasibility.fully_checked && (changed->start || changed->deadline);
    const PendingUpdate update{call, id, changed, std::move(feasibility)};
    has_times_to_meet ? search_for_new_times(update) : apply(update);
  });
}

void UpdateHandler::search_for_new_times(const PendingUpdate& update) {
  const JobEntry* job = still_pending(update);
  if (job == nullptr) return;

  SearchRequest request = finder_.request_for(hypothetical_job(job->user, update.spec, update.feasibility),
                                              clusters_to_ask(federation_, job->needs, clock_.now()));
  request.explain = true;
  WindowFinder::Options options;
  if (!update.spec->start) options.as_if_gone = scheduler_.queue().displaceable_by(*job);
  if (job->is_booked()) options.as_if_gone.push_back(job->booking_key());

  finder_.search(std::move(request), std::move(options), [this, update](const WindowSearch& search) {
    if (!search.result().placements.empty()) return apply(update);
    update.call.refuse("those times cannot be met: " + reason_from(search.result().blockers).text);
  });
}

void UpdateHandler::apply(const PendingUpdate& update) {
  JobEntry* job = still_pending(update);
  if (job == nullptr) return;

  JobSpec spec = *update.spec;
  spec.dependencies = job->spec->dependencies;  // some may have been met meanwhile
  scheduler_.cancel_planning(*job);
  update.feasibility.apply_to(*job);
  lifecycle_.change_times(*job, std::move(spec), update.call.user);
  scheduler_.replan(*job);
  update.call.reply(client::Done{});
}

// Refuses the call if it returns null.
JobEntry* UpdateHandler::still_pending(const PendingUpdate& update) {
  JobEntry* job = jobs_.find(update.job);
  if (job != nullptr && job->is_pending()) return job;
  update.call.refuse(fmt::format("job {} is no longer waiting", update.job));
  return nullptr;
}

}  // namespace tutti::broker
