// Reads one entry of a job file's `parts`.
#pragma once

#include <string>
#include <vector>

#include "core/formats/job_size.hpp"
#include "core/formats/submitter.hpp"
#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

// Returns a job with only that part, and with any job-wide settings that the part's script or jobspec makes.
JobSpec read_job_part(const Value& entry, const Submitter& submitter, std::vector<std::string>& notes,
                      JobSizeLimit& size_limit);

}  // namespace tutti
