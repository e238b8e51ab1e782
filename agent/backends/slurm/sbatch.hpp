// Builds the sbatch command line that submits a part's shepherd.
#pragma once

#include <string>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/slurm/names.hpp"

namespace tutti::agent {

// What the options depend on, about the nodes and the limits that the job will meet.
struct SbatchFacts {
  std::int64_t cpus_per_core = 1;
  bool memory_is_limited = false;
  std::int64_t memory_per_cpu = 0;  // for a part that asks for cores and no memory; 0 for the site's default
  std::string gpu_type;             // see SlurmSnapshot::gpu_type_for()
  SlurmSpelling spelling;
  std::vector<std::string> extra_options;  // that the site lets through
  std::string account;  // in place of the part's own, if its granted reservation needs that
};

// Every option is rebuilt, each as one argument, so none of the user's text can become another option. Throws
// SiteError for an option that is not on the allow-list.
std::vector<std::string> sbatch_command(const BatchSubmission& submission, const std::string& tag,
                                        const SbatchFacts& facts = {});

// What the part asks of each node besides cores and memory, as in "gpu:a100" and "nvme".
Amounts gres_on_each_node(const ResourceTotals& totals, const std::string& gpu_type);

// A time in the form "uts1800000000", which Slurm reads the same in every time zone.
std::string slurm_time(Time time);

}  // namespace tutti::agent
