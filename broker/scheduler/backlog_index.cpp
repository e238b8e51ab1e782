#include "broker/scheduler/backlog_index.hpp"
#include <algorithm>

namespace tutti::broker {
namespace {

// This bounds the time that one look takes.
constexpr std::size_t most_groups = 1024;

// Everything but the job's duration that Prefilter::lacks_room() goes by.
std::vector<std::int64_t> needs_at_start(const JobEntry& job) {
  std::vector<std::int64_t> needs{job.rank.negated_priority};
  for (const PartNeeds& part : job.needs) {
    const Seconds own_length = part.length == *job.spec->duration ? Seconds{0} : part.length;
    needs.insert(needs.end(), {part.offset.count(), own_length.count(), part.minimum.whole_nodes,
                               part.minimum.cores, part.split ? 1 : 0, std::ssize(part.clusters)});
    for (const Cluster* cluster : part.clusters) needs.push_back(static_cast<std::int64_t>(cluster->index));
  }
  return needs;
}

}  // namespace

void BacklogIndex::add(JobEntry& job) {
  remove(job);
  Needs needs = needs_at_start(job);
  if (groups_.size() >= most_groups && !groups_.contains(needs)) needs.clear();
  const auto group = groups_.try_emplace(std::move(needs)).first;
  const Seconds duration = *job.spec->duration;
  group->second.by_rank.emplace(job.rank, std::pair{duration, &job});
  group->second.by_duration.emplace(std::pair{duration, job.id}, &job);
  group_of_.emplace(job.id, group);
}

void BacklogIndex::remove(const JobEntry& job) {
  const auto place = group_of_.extract(job.id);
  if (!place) return;
  Group& group = place.mapped()->second;
  group.by_duration.erase({group.by_rank.extract(job.rank).mapped().first, job.id});
  if (group.by_rank.empty()) groups_.erase(place.mapped());
}

std::vector<JobEntry*> BacklogIndex::first_with_room(
    const std::optional<QueueRank>& from, std::size_t count,
    const std::function<bool(const JobEntry&)>& lacks_room) const {
  std::vector<JobEntry*> found;  // a heap, with the last in the queue on top
  for (const auto& [needs, group] : groups_) {
    const auto [shortest, job_of_shortest] = *group.by_duration.begin();
    if (!needs.empty() && lacks_room(*job_of_shortest)) continue;
    Seconds fits = needs.empty() ? forever : shortest.first;
    Seconds too_long = Seconds::max();

    for (auto next = from ? group.by_rank.lower_bound(*from) : group.by_rank.begin();
         next != group.by_rank.end() && (found.size() < count || next->first < found.front()->rank); ++next) {
      const auto [duration, job] = next->second;
      if (fits < duration && duration < too_long) (lacks_room(*job) ? too_long : fits) = duration;
      if (duration > fits) continue;
      found.push_back(job);
      std::ranges::push_heap(found, {}, &JobEntry::rank);
      if (found.size() <= count) continue;
      std::ranges::pop_heap(found, {}, &JobEntry::rank);
      found.pop_back();
    }
  }
  std::ranges::sort_heap(found, {}, &JobEntry::rank);
  return found;
}

}  // namespace tutti::broker
