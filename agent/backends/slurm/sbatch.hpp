#pragma once

#include <string>
#include <vector>

#include "agent/backends/batch/scheduler.hpp"

namespace tutti::agent {

// Of the nodes and the limits that a job will meet.
struct SbatchFacts {
  std::int64_t cpus_per_core = 1;
  bool memory_is_limited = false;
  std::int64_t memory_per_cpu = 0;  // for a part that asks for cores and no memory; 0 for the site's default
};

// The command that submits a part's shepherd. Every option is rebuilt, each as one word, so none of the
// user's text can become another. Throws SiteError for an option that is not on the allow-list.
std::vector<std::string> sbatch_command(const Submission& submission, const std::string& tag,
                                        const SbatchFacts& facts = {});

// Slurm reads this in no time zone.
std::string slurm_time(Time time);

}  // namespace tutti::agent
