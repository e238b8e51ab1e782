#include "broker/scheduler/planner.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tutti::broker {
namespace {

constexpr std::size_t jobs_worth_a_batch = 8;

const Placement* preferred_placement(const SearchResult& result, const JobEntry& job) {
  constexpr Seconds rounding{2};
  if (result.placements.empty()) return nullptr;
  // A job takes the window that it has waited for, or a later one might always look longer.
  const Placement& first = result.placements.front();
  const bool was_awaited =
      job.awaited_start <= first.window.start && first.window.start <= job.awaited_start + rounding;
  if (job.spec->prefer == Preference::earliest || was_awaited) return &first;
  return &*std::ranges::max_element(result.placements, {},
                                    [](const Placement& placement) { return placement.window.length(); });
}

// Whether one of the placement's clusters could not have started it sooner, even if it were idle.
bool starts_now(const Placement& placement, const SearchRequest& request) {
  return std::ranges::any_of(placement.parts, [&](const PlacedPart& part) {
    return placement.window.start <=
           std::ranges::find(request.clusters, part.cluster, &CandidateCluster::name)->soonest;
  });
}

// A job whose inputs are early must not lose the firm start that it has, even if it cannot start at once.
bool moves_up_with_inputs(const Job& job, const Plan& draft) {
  return job.stays_with_inputs && job.is_booked() && job.plan()->is_firm() &&
         draft.start <= job.plan()->start;
}

// A later plan is a shorter one, so no part may have times of its own.
bool may_be_planned_late(const JobSpec& spec) {
  return spec.late_start > Seconds{0} && std::ranges::none_of(spec.parts, [](const PartSpec& part) {
           return part.offset > Seconds{0} || part.duration;
         });
}

// Whether all that the job needs of its clusters' answers is its first start, which a hold then confirms.
bool may_predict_for(const JobEntry& job, const SearchRequest& request) {
  constexpr std::size_t most_clusters_to_predict = 64;
  const PlanningAttempt& attempt = *job.planning;
  const JobSpec& spec = *job.spec;
  return attempt.may_predict && job.is_accepted() && job.fully_checked && !job.is_booked() &&
         !job.is_large() && attempt.displaceable.empty() && request.goal == SearchRequest::Goal::earliest &&
         !spec.start && request.longest == *spec.duration &&
         request.clusters.size() <= most_clusters_to_predict &&
         std::ranges::none_of(job.needs, &PartNeeds::split) &&
         std::ranges::none_of(request.clusters, &CandidateCluster::estimated);
}

bool leads_to_a_hold(const WindowSearch& search, const PlanningGoal& goal) {
  const SearchResult& result = search.result();
  return !result.placements.empty() && result.exact &&
         (starts_now(result.placements.front(), search.request()) ? goal.may_start : goal.may_reserve);
}

}  // namespace

void Planner::place(JobEntry& job) {
  if (const Reason* known = prefilter_.known_inadmissible(job))
    return attempts_.leave_pending(job, *known, QueueList::inadmissible);
  const auto failure = lookahead_.take_failure(job);
  if (failure && job.planning->goal.kind == PlanningGoal::Kind::start_now) {
    job.planning->explanation.take_blockers_from(*failure);
    return found_no_window(job, *failure);
  }
  // A job that has lost a node keeps its start if it can.
  const auto& plan = job.plan();
  search_from(job, plan && plan->must_move && !plan->start_is_outdated ? plan->start : Time{});
}

// The jobs that are left out have times that the mere passing of time can suit, or a second search to make.
void Planner::look_ahead(const JobEntry& job) {
  if (job.is_large() || job.exhausted_attempts > 0 || job.awaits_not_before || has_later_stages(*job.spec) ||
      has_inputs(*job.spec) || job.stays_with_inputs)
    return;
  auto [request, options] =
      first_search(job, {.goal = {PlanningGoal::Kind::start_now},
                         .clusters = clusters_to_ask(federation_, job.needs, clock_.now()),
                         .seeks_earlier_start = job.is_booked(),
                         .displaceable = preemptor_.displaceable_by(job)});
  lookahead_.probe(job, std::move(request), std::move(options));
}

Planner::Search Planner::first_search(const JobEntry& job, const PlanningAttempt& attempt) const {
  const Instant now = clock_.now();
  SearchRequest request = finder_.request_for(job, attempt.clusters);
  request.explain = !job.is_accepted();  // its submitter is told why, if it is rejected
  if (job.spec->prefer == Preference::longest) request.goal = SearchRequest::Goal::all;
  // The passing of time alone can let a job with stages start, as a later stage slides past a booking.
  // Nothing is freed then, so such a job needs its real earliest start,
  // in order to be tried again at that time.
  if (attempt.goal.kind == PlanningGoal::Kind::start_now && !has_later_stages(*job.spec))
    request.last_start = immediate_start(federation_, job, job.needs, now);

  // A job with a choice of clusters can do without a slow one. Other jobs wait for it, and hold nobody up.
  const bool has_choice =
      std::ranges::any_of(job.needs, [](const PartNeeds& part) { return part.clusters.size() != 1; });
  const bool needs_a_slow_cluster =
      std::ranges::any_of(attempt.clusters, [&](const Cluster* cluster) { return cluster->is_lagging(now); });
  WindowFinder::Options options{attempt.displaceable, !has_choice || needs_a_slow_cluster};

  if (const auto& plan = job.plan()) {
    options.as_if_gone.push_back(job.booking_key());
    if (attempt.seeks_earlier_start)
      request.last_start = std::min(request.last_start, plan->start - Seconds{1});
  }
  return {std::move(request), std::move(options)};
}

// If the job cannot have the start that it would keep, it takes the earliest, which may be sooner.
void Planner::search_from(JobEntry& job, Time start_to_keep) {
  auto [request, options] = first_search(job, *job.planning);
  options.may_predict = may_predict_for(job, request);
  options.many_jobs_wait = queue_.due().size() >= jobs_worth_a_batch;
  const bool skips_some = start_to_keep > request.from;
  request.from = std::max(request.from, start_to_keep);
  const auto on_result = [this, &job, start_to_keep, skips_some](const WindowSearch& search) {
    // Only a hold puts a prediction to the test, so a job is never left waiting on one.
    job.planning->is_predicted = search.result().predicted;
    if (job.planning->is_predicted && !leads_to_a_hold(search, job.planning->goal)) {
      job.planning->may_predict = false;
      return search_from(job, start_to_keep);
    }
    const auto& found = search.result().placements;
    if (skips_some && (found.empty() || found.front().window.start > start_to_keep))
      return search_from(job, Time{});
    if (found.empty() && std::exchange(job.stays_with_inputs, false)) return search_from(job, Time{});
    if (found.empty() && may_be_planned_late(*job.spec)) return search_for_late_start(job, search.result());
    choose(job, search);
  };
  finder_.search(std::move(request), std::move(options), while_planning(job, on_result));
}

// Looks for the first window that opens within the job's `late-start`, and lasts until the job's end.
void Planner::search_for_late_start(JobEntry& job, SearchResult on_time) {
  const Time end = *job.spec->start + *job.spec->duration;
  JobSpec shortest = *job.spec;
  shortest.duration = end - job.latest_start();
  SearchRequest request = finder_.request_for(job, job.planning->clusters);
  request.goal = SearchRequest::Goal::all;
  request.explain = true;
  request.shape.spec = std::make_shared<const JobSpec>(std::move(shortest));
  request.from = std::max(request.from, next_second(clock_.now()));
  request.last_start = job.latest_start();
  request.deadline = end;
  WindowFinder::Options options{.waits_for_slow_clusters = true};
  if (job.is_booked()) options.as_if_gone.push_back(job.booking_key());

  const auto on_result = [this, &job, end, on_time = std::move(on_time)](const WindowSearch& search) {
    const SearchResult& late = search.result();
    const auto lasting = std::ranges::find_if(late.placements, [&](const Placement& placement) {
      return placement.window.end >= end && placement.longest >= end - placement.window.start;
    });
    const SearchResult& telling = late.blockers.empty() ? on_time : late;
    job.planning->explanation.take_blockers_from(telling);
    if (lasting == late.placements.end()) return found_no_window(job, telling);
    take(job, search, *lasting, end - lasting->window.start);
  };
  finder_.search(std::move(request), std::move(options), while_planning(job, on_result));
}

void Planner::choose(JobEntry& job, const WindowSearch& search) {
  const SearchResult& result = search.result();
  const Placement* placement = preferred_placement(result, job);
  job.planning->explanation.take_blockers_from(result);
  job.planning->explanation.detailed = search.request().explain;
  if (placement == nullptr) return found_no_window(job, result);

  const Seconds longest =
      std::min({search.request().longest, placement->window.length(), placement->longest});
  take(job, search, *placement, std::max(*job.spec->duration, longest));
}

void Planner::take(JobEntry& job, const WindowSearch& search, const Placement& placement, Seconds duration) {
  const Instant now = clock_.now();
  const SearchRequest& request = search.request();
  const PlanningGoal goal = job.planning->goal;
  Plan draft = draft_plan(request.shape, placement, duration);
  for (ClusterBooking& booking : draft.bookings)
    booking.placeholder = federation_.at(booking.cluster).uses_placeholders();
  if (draft.has_placeholders()) {
    draft.kind = Plan::Kind::estimated;
  } else if (starts_now(placement, request) || moves_up_with_inputs(job, draft) ||
             (!goal.may_reserve && !job.is_booked() && waits_only_for_boot(federation_, draft, now))) {
    draft.kind = Plan::Kind::firm;
  }
  job.fully_checked = true;

  if (auto violation = eligibility_.check_node_hours(job, *job.spec, draft))
    return refuse_fixed_start(job, *std::move(violation));
  if (draft.kind == Plan::Kind::estimated && goal.may_start)
    return placeholders_.submit(job, std::move(draft), placement,
                                !request.limits->entries.empty() || !job.spec->links.empty());
  if (draft.is_firm() ? goal.may_start : goal.may_reserve) return committer_.hold(job, std::move(draft));
  wait_for_start(job, draft, search.result());
}

// The job may not take this start, so it is tried again once the start has come close enough to count as now.
void Planner::wait_for_start(JobEntry& job, const Plan& draft, const SearchResult& result) {
  constexpr Seconds pause_after_exhaustion{10};
  const Instant now = clock_.now();
  job.exhausted_attempts = 0;
  job.awaited_start = draft.start;
  if (result.exhausted) job.backoff_until = now + pause_after_exhaustion;

  const Instant counts_as_now = draft.start - (immediate_start(federation_, job, job.needs, now) - now);
  const Instant again = draft.is_firm() ? Instant{never} : std::max(counts_as_now, now + Seconds{1});
  if (job.is_booked() && !job.plan()->must_move) {
    queue_.retry_at(job.id, again);
    return attempts_.end(job);
  }
  const Reason& found = job.planning->explanation.reason;
  const bool has_to_move = job.is_booked() && found.code.empty();
  attempts_.leave_pending(job, has_to_move ? Reason{ReasonCode::queued, *job.plan()->must_move} : found,
                          QueueList::backlog, again);
}

// The user's other fixed starts stop counting as they begin, which frees nothing, hence the timer.
void Planner::refuse_fixed_start(JobEntry& job, Blocker violation) {
  if (job.is_accepted()) {
    return attempts_.leave_pending(job, reason_from({std::move(violation)}), QueueList::blocked,
                                   clock_.now() + longest_wait_while_blocked);
  }
  attempts_.end(job);
  lifecycle_.reject(job, std::move(violation.detail));
}

void Planner::found_no_window(JobEntry& job, const SearchResult& result) {
  const JobSpec& spec = *job.spec;
  const PlanningAttempt& attempt = *job.planning;
  Reason reason = reason_from(result.blockers);
  if (result.exhausted) return attempts_.count_exhaustion(job, std::move(reason));
  job.exhausted_attempts = 0;
  if (attempt.seeks_earlier_start) return attempts_.end(job);

  if (attempt.goal.kind == PlanningGoal::Kind::start_now) {
    prefilter_.note_cannot_start(job);
    return attempts_.leave_pending(job, std::move(reason), QueueList::backlog);
  }

  const auto was_not_asked = [&](const Cluster& cluster) {
    return cluster.enrolled && std::ranges::find(attempt.clusters, &cluster) == attempt.clusters.end();
  };
  const bool all_answered = result.unanswered.empty() && !any_cluster(federation_, job.needs, was_not_asked);
  if (all_answered && !job.is_accepted() && !preemptor_.might_meet_deadline(job)) {
    attempts_.end(job);
    return lifecycle_.reject(
        job, fmt::format("its {} cannot be met: {}", spec.start ? "start" : "deadline", reason.text));
  }
  if (all_answered && job.is_accepted() && !job.fully_checked)
    return finish_feasibility_check(job, std::move(reason));

  const bool inadmissible = !spec.deadline && !spec.start && result.exact && !result.freed_resources_may_help;
  Instant again = result.ask_again ? Instant{*result.ask_again} : Instant{never};
  if (!inadmissible) again = std::min(again, clock_.now() + longest_wait_while_blocked);
  attempts_.leave_pending(job, reason, inadmissible ? QueueList::inadmissible : QueueList::blocked, again);
  if (job.list == QueueList::inadmissible) prefilter_.note_inadmissible(job, std::move(reason));
}

// The job was accepted while one of its clusters was silent, and might otherwise have been refused.
void Planner::finish_feasibility_check(JobEntry& job, Reason no_window) {
  const auto on_result = [this, &job, no_window = std::move(no_window)](Feasibility feasibility) {
    if (!feasibility.fully_checked) return attempts_.leave_pending(job, no_window, QueueList::blocked);
    attempts_.end(job);
    if (feasibility.refusal) return lifecycle_.finish(job, JobState::failed, *std::move(feasibility.refusal));
    feasibility.apply_to(job);
    job.cached_signature.reset();
    queue_.retry(job);
  };
  feasibility_.check_feasible(job.user, job.spec, while_planning(job, on_result));
}

}  // namespace tutti::broker
