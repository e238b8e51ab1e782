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

void JobTable::count_unfinished(const std::string& user, std::int64_t jobs, std::int64_t bytes) {
  UserCounts& counts = counts_[user];
  counts.unfinished += jobs;
  counts.bytes += static_cast<std::size_t>(bytes);
  unfinished_count_ += jobs;
}

void JobTable::add(std::shared_ptr<JobArray> array) {
  const std::size_t bytes = array_counts_[array->id].bytes = estimated_bytes(*array);
  count_unfinished(array->user, array->unsplit, static_cast<std::int64_t>(bytes));
  if (array->unsplit > 0) to_split_.emplace(array->last(), array);
  arrays_.emplace(array->id, std::move(array));
}

// A member has been counted with its array, which has its description.
JobEntry& JobTable::add(Job job) {
  const JobId id = job.id;
  JobEntry& added = jobs_.emplace(id, JobEntry{std::move(job)}).first->second;
  if (!added.key.empty()) keys_[{added.user, added.key}] = id;
  unfinished_.emplace(id, &added);
  added.bytes = estimated_bytes(added);
  if (added.array) ++array_counts_.at(added.array->id).members;
  if (!added.array || added.is_over()) {
    count_unfinished(added.user, 1, added.array ? 0 : static_cast<std::int64_t>(added.bytes));
  } else if (--added.array->unsplit == 0) {
    to_split_.erase(added.array->last());
  }
  update(added);
  return added;
}

void JobTable::update(JobEntry& job) {
  const bool waits = job.is_accepted() && job.is_pending();
  recount(job.counted_by_state, job.is_accepted() ? &by_state_[job.state()] : nullptr);
  recount(job.counted_as_waiting, waits ? &waiting_[{job.spec->queue, job.spec->bank, job.user}] : nullptr);

  if (job.array) recount(job.counted_in_array, job.is_over() ? nullptr : &job.array->unfinished[job.state()]);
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
  count_unfinished(job.user, -1, job.array ? 0 : -static_cast<std::int64_t>(job.bytes));
  if (job.finished) retain(job);
}

void JobTable::erase(JobEntry& job) {
  recount(job.counted_by_state, nullptr);
  keys_.erase({job.user, job.key});
  jobs_.erase(JobId{job.id});
}

// Nobody was told the ids, so the next job can have them unless a later one is taken.
void JobTable::erase_rejected(JobEntry& job) {
  if (successor(job.array ? job.array->last() : job.id) == next_id) next_id = job.id;
  if (job.array) {
    const auto bytes = static_cast<std::int64_t>(array_counts_.extract(job.id).mapped().bytes);
    count_unfinished(job.user, -job.array->unsplit, -bytes);
    to_split_.erase(job.array->last());
    arrays_.erase(job.id);
  }
  erase(job);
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

std::shared_ptr<JobArray> JobTable::array_of(JobId member) const {
  const auto next = arrays_.upper_bound(member);
  if (next == arrays_.begin()) return nullptr;
  const std::shared_ptr<JobArray>& array = std::prev(next)->second;
  return member <= array->last() && array->is_accepted ? array : nullptr;
}

bool JobTable::is_unsplit(JobId member) const {
  const auto found = to_split_.lower_bound(member);
  return found != to_split_.end() && found->second->is_accepted && member >= found->second->next &&
         !jobs_.contains(member);
}

JobId JobTable::latest_rerun_of(JobId id) const {
  for (const Job* job = find(id);
       job != nullptr && job->state() != JobState::completed && job->resubmitted_as; job = find(id))
    id = *job->resubmitted_as;
  return id;
}

std::optional<JobState> JobTable::state_of(JobId id) const {
  if (const JobEntry* job = find(id)) return job->is_accepted() ? std::optional{job->state()} : std::nullopt;
  return is_unsplit(id) ? std::optional{JobState::pending} : std::nullopt;
}

std::optional<JobId> JobTable::first_from(JobId id, bool with_finished) const {
  std::optional<JobId> first;
  const auto consider = [&](JobId other) { first = std::min(first.value_or(other), other); };
  const auto consider_first_of = [&](const auto& index) {
    if (const auto found = index.lower_bound(id); found != index.end()) consider(found->first);
  };
  with_finished ? consider_first_of(jobs_) : consider_first_of(unfinished_);
  if (const auto found = to_split_.lower_bound(id); found != to_split_.end())
    consider(std::max(id, found->second->next));
  return first;
}

std::optional<JobId> JobTable::last_until(JobId id, bool with_finished) const {
  if (const auto found = to_split_.lower_bound(id); found != to_split_.end() && found->second->next <= id)
    return id;
  const auto last_of = [id](const auto& index) {
    const auto above = index.upper_bound(id);
    return above == index.begin() ? std::nullopt : std::optional{std::prev(above)->first};
  };
  return std::max(with_finished ? last_of(jobs_) : last_of(unfinished_), last_of(to_split_));
}

std::map<JobState, std::int64_t> JobTable::counts_by_state() const {
  auto counts = by_state_;
  for (const auto& [last, array] : to_split_)
    counts[JobState::pending] += array->is_accepted ? array->unsplit : 0;
  return counts;
}

std::map<JobTable::QueueAndMember, std::int64_t> JobTable::waiting_counts() const {
  auto counts = waiting_;
  for (const auto& [last, array] : to_split_)
    counts[{array->spec->queue, array->spec->bank, array->user}] += array->is_accepted ? array->unsplit : 0;
  return counts;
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
