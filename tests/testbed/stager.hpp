// Stands in for an agent's Stager. Inputs take time by their size, and one called "missing" cannot be had.
// Outputs take a second, and the pattern "too-large" cannot be saved.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/protocol/transfer.hpp"
#include "tests/testbed/clock.hpp"

namespace tutti::testbed {

class SimulatedStager {
 public:
  struct Folder {
    bool is_staged = false;
    bool is_let_go = false;
    std::optional<peer::Transfer> wanted;
    int epoch = 0;  // rises when what is under way is dropped
  };

  explicit SimulatedStager(SimulatedClock& clock) : clock_(clock) {}

  void apply(const peer::Transfer& transfer);
  void report_folders() const;
  // Transfers stop, and what has arrived stays.
  void crash();

  std::int64_t rate = 20'000'000;  // bytes a second
  std::function<void(peer::TransferStatus)> report;
  std::map<PartRun, Folder> folders;
  std::set<PartRun> saved;

 private:
  void advance(const PartRun& part, int epoch_then);

  SimulatedClock& clock_;
  int last_epoch_ = 0;
  std::map<std::pair<JobId, std::string>, std::int64_t> arrived_;  // for a part's inputs; a site caches them
};

}  // namespace tutti::testbed
