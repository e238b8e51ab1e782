#pragma once

#include <string>
#include <vector>

#include "agent/backends/batch/scheduler.hpp"

namespace tutti::agent {

// The command that submits a part's shepherd. Every option is rebuilt, each as one word, so none of the
// user's text can become another. Throws SiteError for an option that is not on the allow-list.
std::vector<std::string> sbatch_command(const Submission& submission, const std::string& tag);

// Slurm reads this in no time zone.
std::string slurm_time(Time time);

}  // namespace tutti::agent
