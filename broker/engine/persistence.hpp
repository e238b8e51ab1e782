// Turns the engine's state into records for the store, and back.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/engine/notifier.hpp"
#include "broker/jobs/journal.hpp"
#include "broker/jobs/stored_description.hpp"
#include "broker/placement/usage.hpp"
#include "broker/scheduler/job_table.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

class Persistence {
 public:
  Persistence(const Clock& clock, const Settings& settings, StoreHistory& history, JobTable& jobs,
              Journal& journal, UsageHistory& usage, DescriptionStore& descriptions, Notifier& notifier)
      : clock_(clock),
        settings_(settings),
        history_(history),
        jobs_(jobs),
        journal_(journal),
        usage_(usage),
        descriptions_(descriptions),
        notifier_(notifier) {}

  // `run` identifies this run of the daemon. Returns whether the store is a backup.
  bool load(std::span<const Record> records, std::uint64_t run);

  // Erases the finished jobs that have passed their retention.
  void forget_old_jobs();
  // Everything that has changed since the last call.
  std::vector<Record> take_writes();

 private:
  const Clock& clock_;
  const Settings& settings_;
  StoreHistory& history_;
  JobTable& jobs_;
  Journal& journal_;
  UsageHistory& usage_;
  DescriptionStore& descriptions_;
  Notifier& notifier_;

  bool has_backup_marker_ = false;
};

}  // namespace tutti::broker
