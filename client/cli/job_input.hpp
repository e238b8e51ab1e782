// Reads the job file that `submit`, `windows` or `timeline` is given.
#pragma once

#include <string>

#include "core/requests/job_flags.hpp"

namespace tutti::cli {

// Reads standard input if the path is "-". Prints the reader's notes for the user.
JobFile load_job(const std::string& path, const JobContext& context);

}  // namespace tutti::cli
