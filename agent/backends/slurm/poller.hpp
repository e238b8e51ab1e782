// Decides which of Slurm's listings to read when, so that the controller gets few calls.
#pragma once

#include <array>
#include <initializer_list>
#include <string>

#include "agent/backends/slurm/commands.hpp"
#include "agent/backends/slurm/snapshot.hpp"

namespace tutti::agent {

class SlurmPoller {
 public:
  // Listings are read in this order. The last three change all the time, and each poll reads one of them.
  enum class Listing { config, licenses, partitions, accounting, reservations, nodes, jobs };
  static constexpr int polls_per_interval = 3;

  SlurmPoller(const BatchSystemSettings& settings, const SlurmCommands& commands, SlurmSnapshot& snapshot)
      : settings_(settings), commands_(commands), snapshot_(snapshot) {}

  void refresh(ReadScope scope);
  // Makes the next refresh read these listings, whatever its scope.
  void invalidate(std::initializer_list<Listing> listings);

  // Why associations and QOS could not be read when that was last tried, if so.
  [[nodiscard]] const std::string& accounting_error() const { return accounting_error_; }

 private:
  void choose(ReadScope scope);
  void read_due();
  void read(Listing listing);
  void read_topology();
  void read_accounting();
  [[nodiscard]] std::string show(const char* what) const;
  Instant& read_at(Listing listing) { return read_at_.at(static_cast<std::size_t>(listing)); }

  const BatchSystemSettings& settings_;
  const SlurmCommands& commands_;
  SlurmSnapshot& snapshot_;
  std::array<Instant, 7> read_at_{};  // for each listing; the epoch if it is due
  int intervals_ = 0;
  std::string accounting_error_;
};

}  // namespace tutti::agent
