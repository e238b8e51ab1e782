// Parses a job's dependencies, in Slurm's syntax.
#pragma once

#include <string_view>
#include <vector>

#include "core/model/job.hpp"

namespace tutti {

// Reads a list such as "afterok:41:42,afterany:7". Throws InputError.
std::vector<Dependency> parse_dependencies(std::string_view text);
// The same, where "none" is an empty list.
std::vector<Dependency> parse_dependencies_or_none(std::string_view text);

// "41" or "41[]": the id, and whether it stands for that job's whole array.
std::pair<JobId, bool> parse_job_or_array(std::string_view text);

}  // namespace tutti
