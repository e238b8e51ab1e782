// Reads a Slurm batch script as a job with one part.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/job.hpp"

namespace tutti {

bool looks_like_script(std::string_view text);

// Throws InputError, naming the option, if an option cannot be honoured. An option that Tutti honours
// differently from Slurm adds a sentence to `notes`.
JobSpec read_sbatch(std::string_view text, std::string_view origin, Instant now,
                    std::vector<std::string>& notes);

}  // namespace tutti
