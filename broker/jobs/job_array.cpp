#include "broker/jobs/job_array.hpp"

#include <algorithm>

namespace tutti::broker {

JobArray::JobArray(ArrayRecord record, JobSpec description)
    : ArrayRecord(std::move(record)),
      indexes(description.array->indexes()),
      throttle(description.array->throttle),
      extent(description.array->extent()),
      unsplit(size() - count_ended()) {
  description.array.reset();
  spec = std::make_shared<const JobSpec>(std::move(description));
}

JobId JobArray::first_from(std::int64_t index) const {
  return successor(id, std::ranges::lower_bound(indexes, index) - indexes.begin());
}

std::optional<JobId> JobArray::member_with(std::int64_t index) const {
  const JobId member = first_from(index);
  return member <= last() && index_of(member) == index ? std::optional{member} : std::nullopt;
}

std::int64_t JobArray::count_ended() const {
  std::int64_t sum = 0;
  for (const auto& [state, count] : ended) sum += count;
  return sum;
}

std::int64_t JobArray::count_failed() const {
  const auto completed = ended.find(JobState::completed);
  return count_ended() - (completed == ended.end() ? 0 : completed->second);
}

std::map<JobState, std::int64_t> JobArray::counts() const {
  auto all = unfinished;
  all.insert(ended.begin(), ended.end());
  all[JobState::pending] += unsplit;
  std::erase_if(all, [](const auto& entry) { return entry.second == 0; });
  return all;
}

}  // namespace tutti::broker
