#include "broker/scheduler/arrays.hpp"

#include <algorithm>
#include <vector>

#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {
namespace {

constexpr std::size_t steps_to_split_a_part = 1000;  // which includes storing it

}  // namespace

JobEntry* Arrays::find_or_split(JobId id) {
  return jobs_.is_unsplit(id) ? &split(jobs_.array_of(id), id) : jobs_.find(id);
}

JobEntry& Arrays::split(const std::shared_ptr<JobArray>& array, JobId id) {
  JobEntry& member = jobs_.add(Job::member_of(array, id));
  dependencies_.track(member);
  journal_.record(member, "submitted by " + member.user);
  return member;
}

// The members behind this one are like it, so they could do nothing for as long as it waits. That is why
// splitting them off late changes no decision.
bool Arrays::stands_for_the_rest(const JobEntry& member) const {
  const JobArray& array = *member.array;
  if (member.id == array.id || member.phase() != Phase::queued ||
      (member.planning && member.planning->draft) || member.spec != array.spec ||
      member.priority != array.spec->priority)
    return false;
  return member.unmet_dependencies == 0 ||
         std::ranges::all_of(array.spec->dependencies, [&](const Dependency& dependency) {
           return dependency.kind != Dependency::Kind::aftercorr ||
                  jobs_.is_unsplit(as_awaited_by(member, dependency, jobs_).job);
         });
}

// With aftercorr, a member that was split off out of its turn may let its counterpart run out of turn too.
bool Arrays::split_counterparts(const std::shared_ptr<JobArray>& array, WorkBudget& budget) {
  std::vector<std::shared_ptr<JobArray>> awaited;
  std::int64_t unsplit = 0;
  for (const Dependency& dependency : array->spec->dependencies) {
    auto other = dependency.kind == Dependency::Kind::aftercorr ? jobs_.array_of(dependency.job) : nullptr;
    if (other) unsplit += awaited.emplace_back(std::move(other))->unsplit;
  }
  if (unsplit == array->unsplit_of_awaited) return false;

  const std::int64_t before = array->unsplit;
  for (const auto& other : awaited) {
    for (auto next = jobs_.all().lower_bound(other->next);
         next != jobs_.all().end() && next->first <= other->last(); ++next) {
      const auto counterpart = array->member_with(other->index_of(next->first));
      if (!counterpart || !jobs_.is_unsplit(*counterpart)) continue;
      if (budget.is_spent()) return array->unsplit < before;
      split(array, *counterpart);
      budget.spend(steps_to_split_a_part * array->spec->parts.size());
    }
  }
  array->unsplit_of_awaited = unsplit;
  return array->unsplit < before;
}

bool Arrays::split_for_the_queue(WorkBudget& budget) {
  bool did_split = false;
  const JobArrays& arrays = jobs_.arrays_to_split();
  for (auto next = arrays.begin(); next != arrays.end() && !budget.is_spent();) {
    const std::shared_ptr<JobArray> array = next++->second;
    did_split |= array->is_accepted && split_counterparts(array, budget);
    const JobEntry* newest = jobs_.find(successor(array->next, -1));
    if (!array->is_accepted || (newest != nullptr && stands_for_the_rest(*newest))) continue;

    for (auto left = bounds_.members_split_at_once; left > 0 && array->unsplit > 0 && !budget.is_spent();
         --left) {
      while (jobs_.find(array->next) != nullptr) array->next = successor(array->next);
      split(array, std::exchange(array->next, successor(array->next)));
      budget.spend(steps_to_split_a_part * array->spec->parts.size());
    }
    journal_.save(*array);
    did_split = true;
  }
  return did_split;
}

void Arrays::apply_throttle(JobEntry& job, bool is_eligible) {
  if (!job.array || job.array->throttle == 0) return;
  auto& [admitted, waiting, priorities] = throttles_[job.array->id];
  if (job.is_booked()) {
    admitted.insert(job.id);
  } else if (!is_eligible) {
    admitted.erase(job.id);
  }
  job.is_throttled = is_eligible && !admitted.contains(job.id);
  if (const auto old = priorities.extract(job.id)) waiting.erase({-old.mapped(), job.id});
  if (job.is_throttled) waiting.emplace(-(priorities[job.id] = job.priority), job.id);

  while (!waiting.empty() && std::ssize(admitted) < job.array->throttle) {
    JobEntry& next = *jobs_.find(waiting.extract(waiting.begin()).value().second);
    priorities.erase(next.id);
    admitted.insert(next.id);
    next.is_throttled = false;
    journal_.mark_changed(next);
  }
  if (admitted.empty()) throttles_.erase(job.array->id);
}

}  // namespace tutti::broker
