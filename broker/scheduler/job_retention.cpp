// How long the job table keeps finished jobs, their arrays and their descriptions.
#include "broker/jobs/stored_description.hpp"
#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

// However large an array is, its failures can be rerun once it has ended. Its first member has its key, and a
// member that was split off early would be split off again if it were forgotten.
void JobTable::retain(JobEntry& job) {
  const JobArray* array = job.array.get();
  finished_bytes_ += job.bytes = array != nullptr && job.spec == array->spec ? 0 : estimated_bytes(*job.spec);
  if (array == nullptr && job.bytes_on_disk > 0) {
    described_.emplace(*job.finished, job.id);
    described_bytes_ += static_cast<std::size_t>(job.bytes_on_disk);
  }
  if (array == nullptr ||
      (job.state() == JobState::completed && job.id > array->id && job.id < array->next)) {
    retain_from(job, *job.finished);
  } else {
    array_counts_.at(array->id).outlasting.push_back(job.id);
  }
  if (array != nullptr && array->finished) retain_members(*array);
}

void JobTable::retain_from(JobEntry& job, Instant since) {
  if (job.retained_since) finished_.erase({*job.retained_since, job.id});
  finished_.emplace(job.retained_since.emplace(since), job.id);
}

// The moment's delay puts them behind every other member.
void JobTable::retain_members(const JobArray& ended) {
  ArrayCounts& counts = array_counts_.at(ended.id);
  for (const JobId id : std::exchange(counts.outlasting, {}))
    retain_from(jobs_.at(id), *ended.finished + Millis{1});
  if (std::exchange(counts.is_counted_as_finished, true)) return;
  count_unfinished(ended.user, 0, -static_cast<std::int64_t>(counts.bytes));
  finished_bytes_ += counts.bytes;
}

// A member learns how its dependencies ended only when it is split off.
std::set<JobId> JobTable::awaited_by_unsplit() const {
  std::set<JobId> awaited;
  for (const auto& [last, array] : to_split_) {
    for (const Dependency& dependency : array->spec->dependencies) awaited.insert(dependency.job);
  }
  return awaited;
}

JobTable::Forgotten JobTable::prune(const Bounds& bounds, Instant now) {
  // However low the retention is set, whoever waits for a job or retries its submission must still find it.
  constexpr Seconds at_least{10};
  constexpr int most_at_once = 2000;
  Forgotten forgotten;
  std::optional<std::set<JobId>> awaited;
  for (int left = most_at_once; left > 0 && !finished_.empty(); --left) {
    const auto [since, id] = *finished_.begin();
    const bool too_many =
        std::ssize(finished_) > bounds.finished_jobs || finished_bytes_ > bounds.finished_bytes;
    if (now - since < (too_many ? at_least : std::max(at_least, bounds.finished_age))) break;

    JobEntry& job = jobs_.at(id);
    if (!awaited) awaited = awaited_by_unsplit();
    const bool is_awaited = awaited->contains(id) || (job.array && job.state() != JobState::completed &&
                                                      awaited->contains(job.array->id));
    is_awaited ? retain_from(job, now) : forget(job, forgotten);
  }

  // One user's large scripts must not push everyone's jobs out, so descriptions have a bound of their own.
  while (described_bytes_ > bounds.finished_bytes && std::ssize(forgotten.descriptions) < most_at_once)
    forget_description(jobs_.at(described_.begin()->second), forgotten);
  return forgotten;
}

void JobTable::forget(JobEntry& job, Forgotten& forgotten) {
  forget_description(job, forgotten);
  finished_.erase({*job.retained_since, job.id});
  finished_bytes_ -= job.bytes;
  if (job.array && --array_counts_.at(job.array->id).members == 0) {
    finished_bytes_ -= array_counts_.extract(job.array->id).mapped().bytes;
    arrays_.erase(forgotten.arrays.emplace_back(job.array->id));
  }
  forgotten.jobs.push_back(job.id);
  erase(job);
}

void JobTable::forget_description(JobEntry& job, Forgotten& forgotten) {
  if (described_.erase({*job.finished, job.id}) == 0) return;
  described_bytes_ -= static_cast<std::size_t>(std::exchange(job.bytes_on_disk, 0));
  forgotten.descriptions.push_back(job.id);
}

}  // namespace tutti::broker
