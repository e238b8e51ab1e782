// Writes a job's description as a job file that stands alone, and that reads back as the same job.
#pragma once

#include <string>

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

Value job_file_of(const JobSpec& job);

// part_writer.cpp: one entry of `parts`.
Value job_file_part_of(const PartSpec& part);

}  // namespace tutti
