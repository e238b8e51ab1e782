// Reads the #SBATCH lines of a script as a job.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/submitter.hpp"
#include "core/model/job.hpp"

namespace tutti {

// As read_script(), for a script whose lines end in a line feed. It leaves each part's `script` empty.
JobSpec read_sbatch(std::string_view script, std::string_view origin, const Submitter& submitter,
                    std::vector<std::string>& notes);

}  // namespace tutti
