#include "broker/engine/job_selection.hpp"

#include <algorithm>

namespace tutti::broker {

// A job that is in no array counts as the whole of one, so that a script need not know which it has
// submitted.
JobSelection::JobSelection(const client::JobSelector& selector, const JobTable& jobs)
    : has_ids_(!selector.jobs.empty()), labels_(selector.labels), name_(selector.name) {
  std::vector<std::pair<JobId, JobId>> ranges;
  for (const auto& [id, members] : selector.jobs) {
    if (const auto array = members ? jobs.array_of(id) : nullptr) {
      const JobId first = array->first_from(members->first);
      const JobId end = array->first_from(std::min(members->last, largest_array_index) + 1);
      if (first < end) ranges.emplace_back(first, successor(end, -1));
    } else if (!jobs.state_of(id)) {
      unknown_.push_back(id);
    } else if (!members || members == client::JobReference::every_index) {
      ranges.emplace_back(id, id);
    }
  }

  std::ranges::sort(ranges);
  for (const auto& [first, last] : ranges) {
    const JobId uncovered = ranges_.empty() ? first : std::max(first, successor(ranges_.rbegin()->first));
    if (uncovered <= last) ranges_.emplace(last, uncovered);
  }
}

std::optional<JobId> JobSelection::first_from(JobId id) const {
  if (!has_ids_) return id;
  const auto range = ranges_.lower_bound(id);
  return range == ranges_.end() ? std::nullopt : std::optional{std::max(id, range->second)};
}

std::optional<JobId> JobSelection::last_until(JobId id) const {
  if (first_from(id) == id) return id;
  const auto above = ranges_.lower_bound(id);
  return above == ranges_.begin() ? std::nullopt : std::optional{std::prev(above)->first};
}

bool JobSelection::matches(const JobSpec& spec) const {
  return (name_.empty() || spec.name == name_) && std::ranges::includes(spec.labels, labels_);
}

bool JobSelection::contains(JobId id, const JobTable& jobs) const {
  if (first_from(id) != id) return false;
  if (labels_.empty() && name_.empty()) return true;
  const JobEntry* job = jobs.find(id);
  return job != nullptr && matches(*job->spec);
}

}  // namespace tutti::broker
