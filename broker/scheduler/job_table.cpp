#include "broker/scheduler/job_table.hpp"

#include <algorithm>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

// Moves a job from the count that includes it to another. Either may be null.
void recount(std::int64_t*& current, std::int64_t* next) {
  if (current != nullptr) --*current;
  current = next;
  if (current != nullptr) ++*current;
}

}  // namespace

JobEntry& JobTable::add(Job job) {
  const JobId id = job.id;
  JobEntry& added = jobs_.emplace(id, JobEntry{std::move(job)}).first->second;
  if (!added.key.empty()) keys_[{added.user, added.key}] = id;
  unfinished_.emplace(id, &added);
  UserCounts& counts = counts_[added.user];
  ++counts.unfinished;
  counts.bytes += added.bytes = estimated_bytes(added);
  update(added);
  return added;
}

void JobTable::update(JobEntry& job) {
  const bool waits = job.is_accepted() && job.is_pending();
  recount(job.counted_by_state, job.is_accepted() ? &by_state_[job.state()] : nullptr);
  recount(job.counted_as_waiting, waits ? &waiting_[{job.spec->queue, job.spec->bank, job.user}] : nullptr);

  if (job.is_active()) {
    active_.emplace(job.id, &job);
  } else {
    active_.erase(job.id);
  }

  UserCounts& counts = counts_[job.user];
  if (job.spec->start && job.is_pending()) {
    counts.fixed_starts.insert(job.id);
  } else {
    counts.fixed_starts.erase(job.id);
  }

  if (!job.is_over() || unfinished_.erase(job.id) == 0) return;
  --counts.unfinished;
  counts.bytes -= job.bytes;
  if (!job.finished) return;
  finished_.emplace(*job.finished, job.id);
  finished_bytes_ += job.bytes = estimated_bytes(*job.spec);
}

void JobTable::erase(JobId id) {
  JobEntry& job = jobs_.at(id);
  recount(job.counted_by_state, nullptr);
  keys_.erase({job.user, job.key});
  if (job.finished && finished_.erase({*job.finished, id}) > 0) finished_bytes_ -= job.bytes;
  jobs_.erase(id);
}

std::vector<JobId> JobTable::prune(const Bounds& bounds, Instant now) {
  // However low the retention is set, whoever waits for a job or retries its submission must still find it.
  constexpr Seconds at_least{10};
  constexpr std::size_t most_at_once = 2000;
  std::vector<JobId> forgotten;
  while (!finished_.empty() && forgotten.size() < most_at_once) {
    const auto [finished, id] = *finished_.begin();
    const bool too_many =
        std::ssize(finished_) > bounds.finished_jobs || finished_bytes_ > bounds.finished_bytes;
    if (now - finished < (too_many ? at_least : std::max(at_least, bounds.finished_age))) break;
    erase(forgotten.emplace_back(id));
  }
  return forgotten;
}

// Most searches are for an unfinished job, and there are usually far fewer of those.
const JobEntry* JobTable::find(JobId id) const {
  if (const auto found = unfinished_.find(id); found != unfinished_.end()) return found->second;
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

const JobEntry* JobTable::find(BookingKey booking) const {
  const JobEntry* job = find(booking.job);
  return job != nullptr && job->is_booked() && job->booking_key() == booking ? job : nullptr;
}

JobEntry* JobTable::find(JobId id) { return const_cast<JobEntry*>(std::as_const(*this).find(id)); }

JobEntry* JobTable::find(BookingKey booking) {
  return const_cast<JobEntry*>(std::as_const(*this).find(booking));
}

const JobEntry* JobTable::find(const std::string& user, const std::string& key) const {
  const auto found = keys_.find({user, key});
  return found == keys_.end() ? nullptr : find(found->second);
}

const JobTable::UserCounts& JobTable::counts_of(const std::string& user) const {
  static const UserCounts none;
  const auto found = counts_.find(user);
  return found == counts_.end() ? none : found->second;
}

std::vector<BookingKey> JobTable::bookings_on(const std::string& cluster,
                                              std::span<const BookingKey> bookings) const {
  std::vector<BookingKey> found;
  for (const BookingKey booking : bookings) {
    const JobEntry* job = find(booking);
    if (job != nullptr && job->plan()->booking_on(cluster) != nullptr) found.push_back(booking);
  }
  return found;
}

std::vector<UsageSpan> JobTable::running_usage(Instant now) const {
  std::vector<UsageSpan> spans;
  for (const auto& [id, job] : active_) {
    if (!job->is_booked()) continue;
    for (const PlannedPart& part : job->plan()->parts) {
      if (part.status.began && !part.ended()) spans.push_back(usage_of(*job, part, now));
    }
  }
  return spans;
}

}  // namespace tutti::broker
