// Advance reservations, which Flux does not offer, made out of the backfill reservations
// of its scheduler, Fluxion.
//
// Fluxion can only reserve at the earliest time that fits. So the nodes' earlier gaps are blocked for a
// moment with dummy allocations, called fillers. The reservation is then asked for, and the fillers are taken
// out again. See docs/flux.md.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

class Fluxion {
 public:
  Fluxion(FluxRelay& relay, std::string tag) : relay_(relay), tag_(std::move(tag)) {}

  // `host` is the name of the node with the reservation's first rank.
  void reserve(const NativeReservation& reservation, const std::string& host);
  void unreserve(const PartId& id);

  // Fluxion does not tell a reservation's nodes, so one made before a restart comes without them.
  std::optional<NativeReservation> find(const PartId& id);

  // The first time at which these whole nodes are free for so long, if there is one.
  std::optional<Time> earliest(const std::string& ranks, Seconds length, const PartId& asker);

  // The ranks on which backfill has planned a job, if Fluxion tells.
  std::optional<std::string> planned_ranks(std::int64_t job);

 private:
  // Each reservation has a block of ids far above any real job's. The first id is the reservation's own, and
  // the rest are for its fillers.
  [[nodiscard]] std::int64_t id_of(const PartId& id) const;
  std::optional<Time> match(std::int64_t id, const std::string& ranks, Seconds length);
  Json describe_node(const std::string& host, std::int64_t rank);
  void fill(std::int64_t id, const Json& node, Interval interval);
  bool exists(std::int64_t id);
  void cancel(std::int64_t id);
  void cancel_fillers(std::int64_t id);

  FluxRelay& relay_;
  std::string tag_;
  std::map<PartId, NativeReservation> made_;
};

}  // namespace tutti::agent
