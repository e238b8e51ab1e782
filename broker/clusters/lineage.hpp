// A store's history, by which a broker learns that it was restored, or is not the one that an agent knows.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/protocol/peer.hpp"

namespace tutti::broker {

struct Lineage {
  enum class Relation {
    known,
    lost,     // a point in this store's history that the store does not have
    foreign,  // a point in another store's
  };

  // Starts a run of the daemon, on a store that has taken `sequence` writes.
  void begin_life(std::uint64_t life, std::int64_t sequence);

  [[nodiscard]] Relation relation_to(const peer::HistoryPosition& mark, const std::string& cluster) const;
  [[nodiscard]] peer::HistoryPosition& current() { return lives.back(); }

  std::vector<peer::HistoryPosition> lives;               // each with its last write
  std::map<std::string, peer::HistoryPosition> forgiven;  // by `tutti recover`, for each cluster
  bool recovering = false;
  bool changed = true;  // since it was stored

  TUTTI_FIELDS(lives, forgiven, recovering)
};

}  // namespace tutti::broker
