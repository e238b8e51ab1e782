// Writes what a part or a reservation asks of PBS: chunks in a `select`, and how to `place` them.
#pragma once

#include <span>
#include <string>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/pbs/nodes.hpp"

namespace tutti::agent {

struct PbsSelect {
  std::string select;
  std::string place;

  bool operator==(const PbsSelect&) const = default;
};

// All that the nodes have, since a job in a reservation can have only what was reserved.
PbsSelect select_for_reservation(std::span<const PbsNode* const> nodes);

// These throw SiteError if the nodes have no room for the part. `most_memory` is its limit in MB, and
// `usable` are the nodes of its queue.
PbsSelect select_in_reservation(const BatchSubmission& submission, const PbsNodes& nodes,
                                const PbsObject& reservation, std::int64_t most_memory);
PbsSelect select_for_placeholder(const BatchSubmission& submission, const PbsNodes& nodes,
                                 const Ranks& usable);

}  // namespace tutti::agent
