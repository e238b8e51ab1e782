// Reads the #PBS lines of a script as a job, with the meanings that OpenPBS and Torque give them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/submitter.hpp"
#include "core/model/job.hpp"

namespace tutti {

// As read_sbatch(), for PBS's directives. It sets the part's `script` only if -S must supply the #! line.
JobSpec read_pbs(std::string_view script, std::string_view origin, const Submitter& submitter,
                 std::vector<std::string>& notes);

}  // namespace tutti
