// Works out how much of each of its nodes one of Slurm's running jobs has, from what squeue shows of it.
#pragma once

#include <optional>

#include "agent/backends/slurm/listings.hpp"
#include "agent/ledger/site_view.hpp"

namespace tutti::agent {

// squeue gives totals, so for a job of several nodes this is the most that it could have on any one. Returns
// nothing if the job's CPUs are not shown.
std::optional<PartialUse> share_of_each_node(const SlurmJob& job, bool counts_memory);

PartialUse use_of_licenses(const Amounts& licenses);

}  // namespace tutti::agent
