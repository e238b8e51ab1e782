// Reads the #flux: lines of a script as a job, with the meanings that `flux batch` gives them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/submitter.hpp"
#include "core/model/job.hpp"

namespace tutti {

// As read_sbatch(), for Flux's directives.
JobSpec read_flux_batch(std::string_view script, std::string_view origin, const Submitter& submitter,
                        std::vector<std::string>& notes);

}  // namespace tutti
