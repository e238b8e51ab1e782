// Prints a job for `tutti submit --dry-run` and `tutti run --dry-run`.
#pragma once

#include <string>
#include "core/model/job.hpp"

namespace tutti::cli {

// Shows how the job was read, under the keys that a job file uses.
void print_job_spec(const JobSpec& job);

// "A=1 B=2", for variables or labels.
std::string settings_text(const Variables& settings);

}  // namespace tutti::cli
