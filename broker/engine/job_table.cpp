#include "broker/engine/job_table.hpp"

namespace tutti::broker {

Tracked& JobTable::add(Job job) {
  const JobId id = job.id;
  Tracked& added = jobs_.emplace(id, Tracked{std::move(job)}).first->second;
  if (!added.key.empty()) keys_[{added.user, added.key}] = id;
  unfinished_.emplace(id, &added);
  ++tallies_[added.user].unfinished;
  update(added);
  return added;
}

void JobTable::update(Tracked& job) {
  if (job.is_active()) {
    active_.emplace(job.id, &job);
  } else {
    active_.erase(job.id);
  }
  Tally& tally = tallies_[job.user];
  if (job.spec->start && job.is_waiting()) {
    tally.fixed_starts.insert(job.id);
  } else {
    tally.fixed_starts.erase(job.id);
  }
  if (!is_final(job.state) || unfinished_.erase(job.id) == 0) return;
  --tally.unfinished;
  if (job.finished) finished_.emplace(*job.finished, job.id);
}

void JobTable::erase(JobId id) {
  const Tracked& job = jobs_.at(id);
  keys_.erase({job.user, job.key});
  if (job.finished) finished_.erase({*job.finished, id});
  jobs_.erase(id);
}

const Tracked* JobTable::find(JobId id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

Tracked* JobTable::find(JobId id) {
  const auto found = unfinished_.find(id);
  return found != unfinished_.end() ? found->second : const_cast<Tracked*>(std::as_const(*this).find(id));
}

const Tracked* JobTable::find(const std::string& user, const std::string& key) const {
  const auto found = keys_.find({user, key});
  return found == keys_.end() ? nullptr : find(found->second);
}

Tracked* JobTable::find(BookingKey booking) {
  Tracked* job = find(booking.job);
  return job != nullptr && job->is_live() && job->booking() == booking ? job : nullptr;
}

std::vector<JobId> JobTable::prune(const Bounds& bounds, Instant now) {
  // However low the retention is set, whoever waits for a job or retries its submission must still find it.
  constexpr Seconds at_least{10};
  std::vector<JobId> forgotten;
  while (!finished_.empty()) {
    const auto [finished, id] = *finished_.begin();
    const bool too_many = std::ssize(finished_) > bounds.finished_jobs;
    if (now - finished < (too_many ? at_least : std::max(at_least, bounds.finished_age))) break;
    erase(forgotten.emplace_back(id));
  }
  return forgotten;
}

}  // namespace tutti::broker
