#pragma once

#include "core/model/job.hpp"

namespace tutti::cli {

// Shows how a job was read, in the job file's own terms.
void print_job_spec(const JobSpec& job);

}  // namespace tutti::cli
