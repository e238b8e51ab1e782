#include "broker/engine/persistence.hpp"

#include <fmt/core.h>

#include <utility>

#include "broker/engine/engine.hpp"
#include "broker/jobs/stored_job.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

struct StoredCounters {
  std::int64_t sequence = 0;  // how many writes the store has taken
  JobId next_job{1};
  std::int64_t last_cursor = 0;

  TUTTI_FIELDS(sequence, next_job, last_cursor)
};

struct StoredUsage {
  UsageKey key;
  Size seconds;

  TUTTI_FIELDS(key, seconds)
};

}  // namespace

Record backup_marker() { return {"broker", "backup", encode(true)}; }

bool Persistence::load(std::span<const Record> records, std::uint64_t run) {
  for (const Record& record : records) {
    if (record.kind == "array") jobs_.add(descriptions_.read_array(record));
  }
  notifier_.restore(records);

  StoredCounters counters;
  for (const Record& record : records) {
    const auto& [kind, key, body] = record;
    if (kind == "job") {
      jobs_.add(read_job(record, jobs_.arrays()));
    } else if (kind == "usage") {
      const auto usage = decode<StoredUsage>(body);
      usage_.restore(usage.key, usage.seconds);
    } else if (kind == "broker" && key == "counters") {
      counters = decode<StoredCounters>(body);
    } else if (kind == "broker" && key == "lineage") {
      history_ = decode<StoreHistory>(body);
    } else if (kind == "broker" && key == "backup") {
      has_backup_marker_ = true;
    }
  }
  jobs_.next_id = counters.next_job;
  journal_.last_cursor = counters.last_cursor;
  history_.begin_run(run, counters.sequence);
  return has_backup_marker_;
}

void Persistence::forget_old_jobs() {
  const auto [jobs, descriptions, arrays] = jobs_.prune(settings_.bounds, clock_.now());
  journal_.unsaved.insert(jobs.begin(), jobs.end());
  journal_.unsaved.insert(descriptions.begin(), descriptions.end());
  journal_.unsaved_arrays.insert(arrays.begin(), arrays.end());
  for (const JobId id : descriptions) descriptions_.erase(id);
  for (const JobId id : arrays) descriptions_.erase_array(id);
}

// A record with an empty body deletes its entry.
std::vector<Record> Persistence::take_writes() {
  const auto unsaved = std::exchange(journal_.unsaved, {});
  const auto usage = usage_.take_changes(this_second(clock_.now()));
  const auto unsaved_arrays = std::exchange(journal_.unsaved_arrays, {});
  std::vector<Record> writes = descriptions_.take_writes();
  std::ranges::move(notifier_.take_writes(), std::back_inserter(writes));
  if (!settings_.durable) return {};

  for (const JobId id : unsaved_arrays) {
    const auto array = jobs_.array_of(id);
    writes.push_back({"array", fmt::format("{}", id), array ? encode<ArrayRecord>(*array) : ""});
  }

  for (const JobId id : unsaved) {
    Job* job = jobs_.find(id);
    if (job != nullptr && !job->is_accepted()) continue;
    writes.push_back({"job", fmt::format("{}", id), job != nullptr ? encode_job(*job) : ""});
  }
  for (const auto& [key, seconds] : usage) {
    writes.push_back(
        {"usage",
         fmt::format("{} {} {} {}", key.hour.time_since_epoch().count(), key.bank, key.cluster, key.user),
         seconds != Size{} ? encode(StoredUsage{key, seconds}) : ""});
  }
  // The history now says that the broker is recovering, and takes the marker's place in the same transaction.
  if (std::exchange(has_backup_marker_, false)) writes.push_back({"broker", "backup", ""});
  if (std::exchange(history_.changed, false)) writes.push_back({"broker", "lineage", encode(history_)});
  if (writes.empty()) return writes;

  writes.push_back(
      {"broker", "counters",
       encode(StoredCounters{++history_.current().sequence, jobs_.next_id, journal_.last_cursor})});
  return writes;
}

}  // namespace tutti::broker
