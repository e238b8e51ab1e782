// How a broker learns that its store was restored from a backup, or is not the store that an agent knows.
//
// Every frame tells the agent how many writes the store has taken, and the agent repeats the last such
// position when it joins again. If the store's own history does not contain that position,
// decisions have been lost.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/protocol/peer.hpp"

namespace tutti::broker {

struct StoreHistory {
  // What a position that an agent reports means to this store.
  enum class Relation {
    known,
    lost,     // it is a position of this store, but the store does not have the writes up to it
    foreign,  // it is a position of another store
  };

  // Notes that the daemon has started, on a store that has taken `sequence` writes. `run` must be unique.
  void begin_run(std::uint64_t run, std::int64_t sequence);

  [[nodiscard]] Relation relation_to(const peer::HistoryPosition& position, const std::string& cluster) const;
  void note_joined(const std::string& cluster, const std::string& store_location);
  // Whether the hello comes from another agent than the one that last had the cluster.
  [[nodiscard]] bool is_other_agent(const std::string& cluster, const peer::Hello& hello) const;
  [[nodiscard]] peer::HistoryPosition& current() { return runs.back(); }
  [[nodiscard]] const peer::HistoryPosition& current() const { return runs.back(); }

  std::vector<peer::HistoryPosition> runs;  // the last write of each run of the daemon
  // For each cluster, an unknown position that `tutti recover` has dealt with, and that now counts as known.
  std::map<std::string, peer::HistoryPosition> recovered;
  // For each cluster, where the agent of its latest session has its store.
  std::map<std::string, std::string> agent_stores;
  bool recovering = false;  // every job is held until an administrator runs `tutti recover`
  bool changed = true;      // since it was last stored

  TUTTI_FIELDS(runs, recovered, recovering, agent_stores)
  TUTTI_WIRE_NAMES({"runs", "lives"}, {"recovered", "forgiven"})
};

}  // namespace tutti::broker
