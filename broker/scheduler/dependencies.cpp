#include "broker/scheduler/dependencies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "broker/jobs/stored_description.hpp"

namespace tutti::broker {
namespace {

constexpr std::size_t steps_a_dependent = 15;
// Following a job up includes storing it, and perhaps planning it.
constexpr std::size_t steps_a_follow_up = 5000;

}  // namespace

Dependency as_awaited_by(const Job& job, Dependency dependency, const JobTable& jobs) {
  if (dependency.kind != Dependency::Kind::aftercorr) return dependency;
  const auto other = jobs.array_of(dependency.job);
  const auto member = other && job.array ? other->member_with(job.array->index_of(job.id)) : std::nullopt;
  return {Dependency::Kind::afterok, member.value_or(dependency.job), !member};
}

// What the broker has forgotten counts as met: had it not been, its dependents would have been stored with
// that before it was forgotten.
DependencyState state_of(const Dependency& dependency, const JobTable& jobs) {
  using enum DependencyState;
  const auto array = jobs.array_of(dependency.job);
  bool completed = false;
  if (dependency.whole_array && array) {
    if (!array->finished) return awaited;
    completed = array->count_failed() == 0;
  } else {
    const auto state = jobs.state_of(dependency.job);
    if (!state || !is_final(*state)) return state ? awaited : met;
    completed = state == JobState::completed;
  }
  if (dependency.kind == Dependency::Kind::afternotok) return completed ? never_met : met;
  if (dependency.kind == Dependency::Kind::afterany || completed) return met;
  return array ? awaits_rerun : never_met;
}

// A member or a rerun that is no longer kept has completed.
bool is_met_by_reruns(const Dependency& dependency, const JobTable& jobs) {
  if (!dependency.whole_array || state_of(dependency, jobs) != DependencyState::awaits_rerun) return false;
  const auto array = jobs.array_of(dependency.job);
  return std::ranges::all_of(jobs.kept_members(*array), [&](const auto& member) {
    return jobs.state_of(jobs.latest_rerun_of(member.first)).value_or(JobState::completed) ==
           JobState::completed;
  });
}

std::string awaited_text(const Dependency& dependency) {
  return dependency.whole_array ? fmt::format("array {}[]", dependency.job)
                                : fmt::format("job {}", dependency.job);
}

void Dependencies::track(JobEntry& job) {
  if (job.dependencies_met) return;
  job.dependencies_counted_at = ++countings_;
  job.unmet_dependencies = job.awaits_rerun_of ? 1 : 0;
  for (const Dependency& written : job.spec->dependencies) {
    const Dependency dependency = as_awaited_by(job, written, jobs_);
    const DependencyState state = state_of(dependency, jobs_);
    if (state == DependencyState::met) continue;
    ++job.unmet_dependencies;
    if (state == DependencyState::awaited) {
      add({dependency.job, dependency.whole_array}, {job.id, dependency.kind, countings_});
    } else {
      note_failure(job, dependency, state);
    }
  }
}

void Dependencies::replace(JobEntry& job, std::vector<Dependency> dependencies) {
  JobSpec spec = *job.spec;
  spec.dependencies = std::move(dependencies);
  job.spec = std::make_shared<const JobSpec>(std::move(spec));
  job.dependencies_met = false;
  job.awaits_rerun_of.reset();
  job.failed_dependency.reset();
  track(job);
}

void Dependencies::note_failure(JobEntry& job, const Dependency& dependency, DependencyState state) {
  if (state == DependencyState::never_met) {
    job.failed_dependency = dependency;
  } else if (!job.awaits_rerun_of) {
    job.awaits_rerun_of = dependency;
    journal_.save(job);
  }
}

// The search has a bound, so that a request is never slow. A cycle that it misses only keeps its jobs
// pending.
bool Dependencies::would_close_a_cycle(const Job& job, const std::vector<Dependency>& dependencies) const {
  constexpr std::size_t most_visits = 2000;
  std::vector<Dependency> to_visit;
  const auto add_those_of = [&](const Job& waiting, const std::vector<Dependency>& written) {
    for (const Dependency& each : written) to_visit.push_back(as_awaited_by(waiting, each, jobs_));
  };
  add_those_of(job, dependencies);

  std::set<Awaited> visited;
  while (!to_visit.empty() && visited.size() < most_visits) {
    const auto [kind, id, whole_array] = to_visit.back();
    to_visit.pop_back();
    if (!visited.emplace(id, whole_array).second) continue;
    const auto array = jobs_.array_of(id);
    if (whole_array ? array && array == job.array : id == job.id) return true;
    const JobId last = whole_array && array ? std::min(array->last(), successor(id, most_visits)) : id;
    for (JobId member = successor(id); member <= last; member = successor(member))
      to_visit.push_back({kind, member});

    if (const JobEntry* other = jobs_.find(id)) {
      if (other->is_pending() && other->unmet_dependencies > 0)
        add_those_of(*other, other->spec->dependencies);
    } else if (jobs_.is_unsplit(id)) {
      add_those_of(Job::member_of(array, id), array->spec->dependencies);
    }
  }
  return false;
}

// Dependents that have ceased to wait are cleared out only when the list would have to grow, which keeps both
// the time and the memory in proportion to the jobs that still wait.
void Dependencies::add(Awaited awaited, Dependent dependent) {
  std::vector<Dependent>& dependents = dependents_[awaited];
  if (dependents.size() == dependents.capacity()) {
    std::erase_if(dependents, [&](const Dependent& each) { return still_waiting(each) == nullptr; });
    dependents.reserve(2 * dependents.size());
  }
  dependents.push_back(dependent);
}

void Dependencies::job_ended(const Job& job) {
  const auto tell_dependents_of = [&](Awaited awaited) {
    if (auto dependents = dependents_.extract(awaited))
      ended_.push_back({awaited, std::move(dependents.mapped())});
  };
  tell_dependents_of({job.id, false});
  if (job.array && job.array->finished) tell_dependents_of({job.array->id, true});
}

bool Dependencies::settle(WorkBudget& budget) {
  if (ended_.empty() || budget.is_spent()) return false;
  Ended& ended = ended_.front();
  while (ended.told < ended.dependents.size() && !budget.is_spent()) {
    budget.spend(steps_a_dependent);
    const Dependent& dependent = ended.dependents[ended.told++];
    JobEntry* job = still_waiting(dependent);
    if (job == nullptr) continue;

    const Dependency dependency{dependent.kind, ended.awaited.first, ended.awaited.second};
    if (const DependencyState state = state_of(dependency, jobs_); state != DependencyState::met) {
      note_failure(*job, dependency, state);
    } else if (--job->unmet_dependencies > 0) {
      continue;
    }
    budget.spend(steps_a_follow_up + estimated_bytes(*job->spec) / 4);
    journal_.mark_changed(*job);
  }
  if (ended.told == ended.dependents.size()) ended_.pop_front();
  return true;
}

JobEntry* Dependencies::still_waiting(const Dependent& dependent) const {
  JobEntry* job = jobs_.find(dependent.job);
  return job != nullptr && !job->is_over() && job->dependencies_counted_at == dependent.counted_at ? job
                                                                                                   : nullptr;
}

}  // namespace tutti::broker
