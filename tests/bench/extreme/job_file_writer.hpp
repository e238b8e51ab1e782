// Writes a job as a job file, so that reading it can be timed. It covers only what the extreme jobs use.
#pragma once

#include <string>

#include "core/model/job.hpp"

namespace tutti {

std::string as_job_file(const JobSpec& job);

}  // namespace tutti
