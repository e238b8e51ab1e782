// Decides what to read from a PBS server when. The queue of a large site is never listed: the agent asks only
// about jobs that run or have a planned start, once each, and about its own.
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

  ReadAt read_at;

 private:
  void read_rules();
  void forget(Instant now);
  void read_nodes();
  void read_others_jobs();
  void read_reservations();
  void read_own_jobs(std::span<const PartId> own, bool also_waiting);
  [[nodiscard]] std::set<std::string> select(std::vector<std::string> options) const;

  const BatchSystemSettings& settings_;
  const PbsCommands& commands_;
  PbsSnapshot& snapshot_;
  Instant forgot_at_{};
  std::set<std::string> not_own_;  // other jobs of the mapped accounts
};

}  // namespace tutti::agent
