#include "broker/engine/persistence.hpp"

#include <fmt/format.h>

#include <utility>

#include "broker/engine/engine.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

struct Counters {
  std::int64_t sequence = 0;
  JobId next_job{1};
  std::int64_t last_cursor = 0;

  TUTTI_FIELDS(sequence, next_job, last_cursor)
};

struct StoredJob {
  JobSpec spec;
  JobRecord record;

  TUTTI_FIELDS(spec, record)
};

struct StoredUsage {
  UsageKey key;
  Size seconds;

  TUTTI_FIELDS(key, seconds)
};

}  // namespace

Job read_job(const Record& record) {
  auto stored = decode<StoredJob>(record.body);
  Job job{std::move(stored.record), std::make_shared<const JobSpec>(std::move(stored.spec))};
  // It was stored in the middle of a move, and the place that it showed is gone.
  if (job.is_waiting() && job.plan && !job.plan->is_secured()) job.state = JobState::pending;
  return job;
}

Record backup_marker() { return {"broker", "backup", encode(true)}; }

bool Persistence::load(std::span<const Record> records, std::uint64_t life) {
  Counters counters;
  for (const Record& record : records) {
    const auto& [kind, key, body] = record;
    if (kind == "job") {
      world_.jobs.add(read_job(record));
    } else if (kind == "usage") {
      const auto usage = decode<StoredUsage>(body);
      world_.usage.restore(usage.key, usage.seconds);
    } else if (kind == "broker" && key == "counters") {
      counters = decode<Counters>(body);
    } else if (kind == "broker" && key == "lineage") {
      world_.lineage = decode<Lineage>(body);
    } else if (kind == "broker" && key == "backup") {
      is_backup_ = true;
    }
  }
  world_.jobs.next_id = counters.next_job;
  world_.journal.last_cursor = counters.last_cursor;
  world_.lineage.begin_life(life, counters.sequence);
  return is_backup_;
}

std::vector<Record> Persistence::take_writes() {
  auto unsaved = std::exchange(world_.journal.unsaved, {});
  for (const JobId id : world_.jobs.prune(world_.settings.bounds, world_.now())) unsaved.insert(id);
  const auto usage = world_.usage.take_changes(this_second(world_.now()));
  std::vector<Record> writes;
  if (!world_.settings.durable) return writes;

  for (const JobId id : unsaved) {
    const Tracked* job = world_.jobs.find(id);
    if (job != nullptr && job->provisional) continue;
    writes.push_back(
        {"job", fmt::format("{}", id), job != nullptr ? encode(StoredJob{*job->spec, *job}) : ""});
  }
  for (const auto& [key, seconds] : usage) {
    writes.push_back(
        {"usage",
         fmt::format("{} {} {} {}", key.hour.time_since_epoch().count(), key.bank, key.cluster, key.user),
         seconds != Size{} ? encode(StoredUsage{key, seconds}) : ""});
  }
  if (std::exchange(is_backup_, false)) writes.push_back({"broker", "backup", ""});
  Lineage& lineage = world_.lineage;
  if (std::exchange(lineage.changed, false)) writes.push_back({"broker", "lineage", encode(lineage)});
  if (writes.empty()) return writes;
  writes.push_back(
      {"broker", "counters",
       encode(Counters{++lineage.current().sequence, world_.jobs.next_id, world_.journal.last_cursor})});
  return writes;
}

}  // namespace tutti::broker
