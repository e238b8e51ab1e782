// Prints a job for `tutti submit --dry-run` and `tutti run --dry-run`.
#pragma once

#include "core/model/job.hpp"

namespace tutti::cli {

// Shows how the job was read, under the keys that a job file uses.
void print_job_spec(const JobSpec& job);

}  // namespace tutti::cli
