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
    if (!spec.start) spec.late_start = {};
  }
  return spec;
}

void UpdateHandler::update(const Call& call, const Job& job, const client::Update& request) {
  if (!request.changes_times()) return apply({call, request});
  const auto changed = std::make_shared<const JobSpec>(with_changes(*job.spec, request));
  auto refusal = check_changed_description(*changed, job.user, policy_, federation_, clock_.now());
  if (!refusal) refusal = check_times(*changed, clock_.now());
  if (!refusal) refusal = check_new_fixed_start(job, *changed);
  if (refusal) return call.reply(*std::move(refusal));

  feasibility_.check_feasible(job.user, changed, [this, call, request, changed](Feasibility feasibility) {
    if (feasibility.refusal) return call.refuse(feasibility.refusal->text);
    const bool has_times_to_meet = feasibility.fully_checked && (changed->start || changed->deadline);
    const PendingUpdate update{call, request, changed, std::move(feasibility)};
    has_times_to_meet ? search_for_new_times(update) : apply(update);
  });
}

std::optional<client::Refusal> UpdateHandler::check_new_fixed_start(const Job& job,
                                                                    const JobSpec& spec) const {
  if (!spec.start || job.spec->start) return std::nullopt;
  if (job.array && job.array->throttle > 0)
    return make_refusal("job {} is in an array with a '%', so it cannot have a fixed start; use not-before",
                        job.id);
  return check_fixed_start_count(jobs_.counts_of(job.user).fixed_starts.size(), policy_);
}

void UpdateHandler::search_for_new_times(const PendingUpdate& update) {
  const JobEntry* job = still_pending(update);
  if (job == nullptr) return;

  SearchRequest request = finder_.request_for(hypothetical_job(job->user, update.spec, update.feasibility),
                                              clusters_to_ask(federation_, job->needs, clock_.now()));
  request.explain = true;
  WindowFinder::Options options{.for_a_request = true};
  if (!update.spec->start) options.as_if_gone = scheduler_.preemptor().displaceable_by(*job);
  if (job->is_booked()) options.as_if_gone.push_back(job->booking_key());

  finder_.search(std::move(request), std::move(options),
                 [this, update](const WindowSearch& search) { take_new_times(update, search); });
}

void UpdateHandler::take_new_times(const PendingUpdate& update, const WindowSearch& search) {
  const SearchResult& result = search.result();
  if (result.placements.empty())
    return update.call.refuse("those times cannot be met: " + reason_from(result.blockers).text);
  const JobEntry* job = still_pending(update);
  if (job == nullptr) return;
  const Plan draft = draft_plan(search.request().shape, result.placements.front(), *update.spec->duration);
  if (auto violation = scheduler_.eligibility().check_node_hours(*job, *update.spec, draft))
    return update.call.refuse(std::move(violation->detail));
  apply(update);
}

// The job goes on depending on the single jobs whose outputs it takes.
std::optional<client::Refusal> UpdateHandler::check_new_dependencies(
    const Job& job, std::vector<Dependency>& dependencies) const {
  if (auto refusal = check_dependencies(dependencies, job.array != nullptr, jobs_)) return refusal;
  if (dependencies_.would_close_a_cycle(job, dependencies))
    return make_refusal("with that dependency, job {} would wait for itself", job.id);
  for (const PartSpec& part : job.spec->parts) {
    for (const Input& input : part.files.inputs) {
      const Dependency needed{Dependency::Kind::afterok, input.job};
      if (input.source != Input::Source::job || input.whole_array ||
          std::ranges::count(dependencies, needed) > 0)
        continue;
      if (job.awaits_rerun_of == needed || state_of(needed, jobs_) > DependencyState::awaited)
        return make_refusal(
            "job {} takes the outputs of job {}, which did not complete; submit it again with "
            "the rerun's id in its inputs",
            job.id, input.job);
      dependencies.push_back(needed);
    }
  }
  return std::nullopt;
}

// The rest of the job's description may have changed meanwhile, and so may the user's other jobs.
void UpdateHandler::apply(const PendingUpdate& update) {
  JobEntry* job = still_pending(update);
  if (job == nullptr) return;
  JobSpec spec = with_changes(*job->spec, update.request);
  if (auto refusal = check_new_fixed_start(*job, spec)) return update.call.reply(*std::move(refusal));

  auto dependencies = update.request.dependencies;
  if (auto refusal = dependencies ? check_new_dependencies(*job, *dependencies) : std::nullopt)
    return update.call.reply(*std::move(refusal));

  scheduler_.cancel_planning(*job);
  if (update.request.changes_times()) {
    update.feasibility.apply_to(*job);
    lifecycle_.change_times(*job, std::move(spec), update.call.user);
  }
  if (dependencies) {
    dependencies_.replace(*job, *std::move(dependencies));
    lifecycle_.note_new_dependencies(*job, update.call.user);
  }
  scheduler_.replan(*job);
  update.call.reply(client::Done{});
}

// Refuses the call if it returns null.
JobEntry* UpdateHandler::still_pending(const PendingUpdate& update) {
  JobEntry* job = jobs_.find(update.request.job);
  if (job != nullptr && job->is_pending()) return job;
  update.call.refuse(fmt::format("job {} is no longer waiting", update.request.job));
  return nullptr;
}

}  // namespace tutti::broker
