// One entry of a job file's `parts`.
#pragma once

#include <string>
#include <vector>

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

// A job of that one part, with whatever its script or jobspec says of the job as a whole.
JobSpec read_job_part(const Value& entry, Instant now, std::vector<std::string>& notes);

}  // namespace tutti
