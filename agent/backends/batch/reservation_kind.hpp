// How a batch system's reservations behave, which decides how the reconciler orders its calls.
#pragma once

#include "core/model/time.hpp"

namespace tutti::agent {

enum class ReservationKind {
  // Two may share a node, if both are flagged for that. Slurm's are like this.
  overlapping,
  // Two never share a node, and the scheduler confirms each some time after it was asked for, as in PBS.
  exclusive,
  // A reservation is itself an allocation, which must be given up for its jobs to start, as on Flux. Two
  // never share a node. Nor can a job's nodes be reserved for any time before its time limit, until the job
  // has been cleaned up.
  allocation,
  // There are none, as on Kubernetes. The ledger's calendar is enough, since the site keeps others' work off
  // the nodes, or lets the agent preempt it.
  none,
};

constexpr bool never_overlap(ReservationKind kind) {
  return kind == ReservationKind::exclusive || kind == ReservationKind::allocation;
}

// An exclusive reservation must be confirmed before it begins, so it begins at least this long after it is
// asked for.
inline constexpr Seconds shortest_notice{3};

}  // namespace tutti::agent
