#include "broker/scheduler/dependencies.hpp"
#include "broker/jobs/stored_description.hpp"

#include <algorithm>
#include <iterator>

namespace tutti::broker {
namespace {

constexpr std::size_t steps_a_dependent = 15;
// Following a job up includes storing it, and perhaps planning it.
constexpr std::size_t steps_a_follow_up = 5000;

void drop_last_entry_of(JobId job, auto& dependents) {
  const auto entry = std::find_if(dependents.rbegin(), dependents.rend(),
                                  [&](const auto& dependent) { return dependent.job == job; });
  if (entry != dependents.rend()) entry->job = JobId{};
}

}  // namespace

// A job that the broker has forgotten counts as met: had it failed, its dependents would have been stored as
// failed before it was forgotten.
void Dependencies::track(JobEntry& job) {
  for (const auto& [kind, id] : job.spec->dependencies) {
    const Job* other = jobs_.find(id);
    if (other == nullptr) continue;
    if (!other->is_over()) {
      add(id, {job.id, kind});
      ++job.unmet_dependencies;
    } else if (kind == Dependency::Kind::afterok && other->state() != JobState::completed) {
      job.failed_dependency = id;
      ++job.unmet_dependencies;
    }
  }
}

// Dependents that have ended are cleared out only when the list would have to grow, which keeps both the time
// and the memory in proportion to the jobs that still wait.
void Dependencies::add(JobId awaited, Dependent dependent) {
  std::vector<Dependent>& dependents = dependents_[awaited];
  if (dependents.size() == dependents.capacity()) {
    std::erase_if(dependents, [&](const Dependent& each) { return unfinished_job(each.job) == nullptr; });
    dependents.reserve(2 * dependents.size());
  }
  dependents.push_back(dependent);
}

void Dependencies::job_ended(const Job& job) {
  if (job.phase() == Phase::rejected) return untrack(job);
  if (auto dependents = dependents_.extract(job.id))
    ended_.push_back({job.id, job.state() == JobState::completed, std::move(dependents.mapped())});
}

// The id of a rejected job may be given out again.
void Dependencies::untrack(const Job& rejected) {
  for (const Dependency& dependency : rejected.spec->dependencies) {
    if (const auto found = dependents_.find(dependency.job); found != dependents_.end()) {
      drop_last_entry_of(rejected.id, found->second);
    } else if (const auto ended = std::ranges::find(ended_, dependency.job, &EndedJob::id);
               ended != ended_.end()) {
      drop_last_entry_of(rejected.id, ended->dependents);
    }
  }
}

bool Dependencies::settle(WorkBudget& budget) {
  if (ended_.empty() || budget.is_spent()) return false;
  EndedJob& ended = ended_.front();
  while (ended.told < ended.dependents.size() && !budget.is_spent()) {
    budget.spend(steps_a_dependent);
    const auto [id, kind] = ended.dependents[ended.told++];
    JobEntry* job = unfinished_job(id);
    if (job == nullptr) continue;
    if (kind == Dependency::Kind::afterok && !ended.completed) {
      job->failed_dependency = ended.id;
    } else if (--job->unmet_dependencies > 0) {
      continue;
    }
    budget.spend(steps_a_follow_up + estimated_bytes(*job->spec) / 4);
    journal_.mark_changed(*job);
  }
  if (ended.told == ended.dependents.size()) ended_.pop_front();
  return true;
}

JobEntry* Dependencies::unfinished_job(JobId id) const {
  JobEntry* job = jobs_.find(id);
  return job != nullptr && !job->is_over() ? job : nullptr;
}

}  // namespace tutti::broker
