// Decides what to read from a PBS server when. The queue of a large site is never listed: the agent asks only
// about jobs that run or have a planned start, and about its own.
#pragma once

#include <set>
#include <span>
#include <string>

#include "agent/backends/pbs/commands.hpp"
#include "agent/backends/pbs/snapshot.hpp"

namespace tutti::agent {

class PbsPoller {
 public:
  // When each listing was read. A caller sets one to the epoch to make the next refresh read it.
  struct ReadAt {
    Instant rules{};
    Instant nodes{};
    Instant reservations{};
    Instant own_jobs{};
  };

  PbsPoller(const BatchSystemSettings& settings, const PbsCommands& commands, PbsSnapshot& snapshot)
      : settings_(settings), commands_(commands), snapshot_(snapshot) {}

  void refresh(std::span<const PartId> own, ReadScope scope);

  // Call this before a job is submitted as that account.
  void expect_job_of(const std::string& account);

  ReadAt read_at;

 private:
  void read_rules();
  void read_what_seldom_changes();
  void read_nodes();
  void read_others_jobs();
  void read_reservations();
  void read_own_jobs(std::span<const PartId> own, bool also_waiting);
  void read_own_jobs_as(const std::optional<Account>& user, std::span<const PartId> own, bool also_waiting);
  [[nodiscard]] bool is_own(const PbsObject& job, std::span<const PartId> own) const;
  [[nodiscard]] std::set<std::string> select(std::vector<std::string> options,
                                             const std::optional<Account>& user = std::nullopt) const;

  const BatchSystemSettings& settings_;
  const PbsCommands& commands_;
  PbsSnapshot& snapshot_;
  Instant seldom_read_at_{};
  std::set<std::string> not_consumable_;           // resources
  std::map<std::string, Instant> others_read_at_;  // by job id
  std::set<std::string> active_accounts_;          // those that may have jobs of the agent's
  std::map<std::string, std::set<std::string>>
      not_own_;  // the mapped accounts' other jobs, by who listed them
};

}  // namespace tutti::agent
