// What the broker knows of the files of one part of a job, from its first plan until its run is over.
#pragma once

#include <string>
#include <vector>

#include "broker/clusters/cluster.hpp"
#include "core/model/job.hpp"
#include "core/protocol/transfer.hpp"

namespace tutti::broker {

class Job;

struct PartTransfer {
  std::string part;       // as planned
  std::size_t index = 0;  // among the parts of the job's description
  std::string cluster;
  peer::TransferStep step = peer::TransferStep::stage_in;
  Attempt attempt{};
  peer::TransferProgress progress;
  bool was_staged = false;  // at some time, so staging again only checks that the folder is still there

  // These are not stored.
  Instant expected_end{};
  Instant progressed_at{};

  [[nodiscard]] bool is_under_way(peer::TransferStep wanted) const {
    return step == wanted && !progress.done;
  }
  // Such as "part ocean is getting its inputs on cluster alpha: params, 20 MiB of 1.0 GiB".
  [[nodiscard]] std::string text() const;

  TUTTI_FIELDS(part, index, cluster, step, attempt, progress, was_staged)
};

// The first of the job's transfers with that step that is not done, or null.
const PartTransfer* transfer_under_way(const Job& job, peer::TransferStep step);

// The first start that the cluster could meet for this job: Cluster::earliest_start(), or later if the inputs
// would not be there by then.
Time earliest_start_with_inputs(const Job& job, const Cluster& cluster, Instant now);

// Whether the job's next plan must leave its parts on the clusters that their inputs have set out for.
bool is_kept_with_inputs(const Job& job);

// Whether the job's next plan may put that part of its description on the cluster.
bool may_go_to(const Job& job, std::size_t part, const std::string& cluster);

bool has_inputs(const JobSpec& spec);

}  // namespace tutti::broker
