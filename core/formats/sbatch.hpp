// A Slurm batch script as a job of one part.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/job.hpp"

namespace tutti {

bool looks_like_script(std::string_view text);

// Throws InputError naming an option that cannot be honoured. One that is honoured differently from Slurm
// gets a sentence in `notes`.
JobSpec read_sbatch(std::string_view text, std::string_view origin, Instant now,
                    std::vector<std::string>& notes);

}  // namespace tutti
